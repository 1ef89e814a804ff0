def same(value):
    return value

def other(word):
    return word
