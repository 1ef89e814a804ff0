"""Sources that give an annotation ready spelled: type comments, stubs and decorators."""
