"""The program that runs in the checked environment, and describes its objects on request.

That may be any Python from 3.8 up, with no truestub installed. So this package imports only itself
and the standard library. It never calls what it describes: no `repr`, no `==`, no property.
"""
