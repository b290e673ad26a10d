"""The expansion of the macros of CRF++ and Wapiti."""
