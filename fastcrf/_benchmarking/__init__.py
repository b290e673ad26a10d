"""Times fastcrf beside its reference backend and python-crfsuite, on a user's own data."""
