"""The wording of a result, as blocks. `report/outline.py` puts the sections in order."""
