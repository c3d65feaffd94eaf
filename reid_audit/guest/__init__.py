"""Code that runs in the user's interpreter, where reid-audit is not installed.

It works on Python 3.6 and later, with the standard library and the user's NumPy. It is loaded from this
folder under another package name, so its modules import each other with relative imports, and import
nothing else from reid_audit.
"""
