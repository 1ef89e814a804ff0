import abc


class Item(abc.ABC):
    def __init__(self, title):
        self.title = title

    def __repr__(self):
        return f"<{type(self).__name__} {self.title}>"

    @abc.abstractmethod
    def loan_days(self):
        """How long it may be kept."""

    def daily_fine(self):
        return 1


class Book(Item):
    def loan_days(self):
        return 21

    def sequel(self):
        return Book(f"{self.title} II")
