"""Print the manifest of a folder of training pictures. Each subfolder is one public collection.

python recipes/make_manifest.py FOLDER > recipes/pictures.csv
"""

import csv
import sys
from pathlib import Path

from anynoise.training.manifest import Entry, identify
from anynoise.training.pictures import find_pictures

COLLECTIONS = {
    "budgie": "BuddiesOfBudgie/budgie-backgrounds",
    "cells": "CellProfiler/examples",
    "cid22": "Cloudinary CID22",
    "clic2025": "CLIC 2025",
    "fedora": "Fedora wallpapers",
    "gb82": "GB82",
    "screens": "GB82 screenshots",
}

if __name__ == "__main__":
    folder, table = Path(sys.argv[1]), csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(Entry._fields)
    for entry in identify(find_pictures(folder), folder, None).values():
        table.writerow(entry._replace(collection=COLLECTIONS[entry.name.split("/")[0]]))
