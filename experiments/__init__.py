"""The figures and tables of the WNE and IDF papers. Run `python -m experiments --help`."""
