def same(size):
    return size

def other(word):
    return word
