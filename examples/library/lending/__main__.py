from . import desk

film = desk.staff_pick()
print(f"Card {desk.card_number('17')} has {film} for {film.loan_days()} days.")
