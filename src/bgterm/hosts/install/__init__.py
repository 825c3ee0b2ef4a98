"""Adding bgterm to a host's configuration, taking it out, and checking it.

Each host's module has `install()` and `uninstall()`, which only plan changes, `installed()`, `check()`,
and NEXT, which says what is left to the user.
"""
