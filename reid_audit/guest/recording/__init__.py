"""The part of `capture` that runs inside the user's program, and records each call of an evaluator.

It must leave no mark on that program: it prints nothing, raises nothing and draws no random number. It also
avoids `warnings.catch_warnings`, which would make Python repeat the program's earlier warnings.
"""
