from .items import Item


class Film(Item):
    def loan_days(self):
        return 7

    def daily_fine(self):
        return 2.5
