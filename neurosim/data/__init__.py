"""Tables, and how their columns become a network's inputs and targets.

The stages, each with its modules:

1. Decode: `file_decoding`.
2. Split into cells: `delimited`, `workbook`.
3. Find the header and the summary rows: `reader`, `summary_rows`.
4. Infer each column's type and role: `column_types`, `column_roles`.
5. Hold out the test rows: `splitting`.
6. Encode: `encoding_fit`, `encoding`.

`read_table` returns the cells of a file, and `load_table` runs all stages::

    dataset, encoding = load_table("penguins.csv", TableOptions(target="species", test=0.25))
    inputs = encoding.encode_inputs(encoding.read_table("new.csv"))
"""

from neurosim.data.cells import infer_decimal_mark
from neurosim.data.encoding import Column, Encoding
from neurosim.data.file_decoding import compute_fingerprint, read_text
from neurosim.data.foreign_formats import validate_format
from neurosim.data.loading import load_table
from neurosim.data.options import NetworkConstraints, TableOptions
from neurosim.data.predictions import (
    escape_formula,
    parse_plain_inputs,
    read_prediction_table,
    write_predictions,
)
from neurosim.data.reader import read_table
from neurosim.data.samples import Dataset, Samples
from neurosim.data.scoring import Score, compute_score
from neurosim.data.table import Table

__all__ = [
    "Column",
    "Dataset",
    "Encoding",
    "NetworkConstraints",
    "Samples",
    "Score",
    "Table",
    "TableOptions",
    "compute_fingerprint",
    "compute_score",
    "escape_formula",
    "infer_decimal_mark",
    "load_table",
    "parse_plain_inputs",
    "read_prediction_table",
    "read_table",
    "read_text",
    "validate_format",
    "write_predictions",
]
