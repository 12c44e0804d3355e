"""Read and cache the files that a scenario refers to."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurosim.data import Encoding, Table, compute_fingerprint, read_table
from neurosim.data.file_decoding import read_bytes
from neurosim.errors import InputError
from neurosim.scenario import limits, schema
from neurosim.scenario.examples import resolve_file_path
lazy from neurosim.importers import import_onnx

if TYPE_CHECKING:  # `dataclass` would evaluate a lazy import in an annotation
    from neurosim.importers import ImportedModel


@dataclass
class SourceCache:
    """A cache that a scenario shares with its variants. Pickling includes the cached content."""

    directory: Path
    is_confined: bool = False  # whether only files directly in `directory` may be read
    _tables: dict[tuple[object, ...], Table] = field(default_factory=dict)
    _graph_files: dict[str, bytes] = field(default_factory=dict)
    _models: dict[tuple[str, bool], ImportedModel] = field(default_factory=dict)
    _fingerprints: dict[str, str] = field(default_factory=dict)
    memory_tables: dict[str, Table] = field(default_factory=dict)

    def add_table(self, name: str, frame: Any) -> None:
        """Make a copy of the DataFrame `frame` available as the file `name`."""
        if not len(frame) or not len(frame.columns):
            raise InputError(f"{name} is empty", "give it at least one row and one column")
        self.memory_tables[name] = Table.from_rows(frame)
        self._fingerprints[name] = ""  # a saved model contains the samples instead

    def get_path(self, file: str) -> Path:
        """Return the path of `file`, which is relative to the scenario or a bundled table."""
        if self.is_confined and (Path(file).name != file or file == ".."):
            raise InputError(
                f"{file!r} is outside the uploaded files",
                "write only the file's name, and upload it together with the scenario",
            )
        return resolve_file_path(file, self.directory)

    def get_fingerprint(self, file: str) -> str:
        """Return the hash of the content of `file`. Raises InputError if it does not exist."""
        if file not in self._fingerprints:
            self._fingerprints[file] = compute_fingerprint(self._get_existing_path(file))
        return self._fingerprints[file]

    def read_table(
        self,
        file: str,
        header: bool | None = None,
        encoding: Encoding | None = None,
        sheet: str | None = None,
        charset: str | None = None,
    ) -> Table:
        """Return the table in `file`.

        Parameters
        ----------
        file
            The name as the scenario gives it.
        header, sheet, charset
            The options of `data.read_table`. None detects the value.
        encoding
            If given, `file` is read like the table that this encoding was fitted to.

        Raises
        ------
        InputError
            If the file is missing or malformed.
        """
        if file in self.memory_tables:
            return self.memory_tables[file]
        if (key := (file, header, sheet, charset)) not in self._tables:
            self.get_fingerprint(file)
            read = encoding.read_table if encoding else read_table
            table = read(self._get_existing_path(file), header, sheet=sheet, charset=charset)
            name = Path(file).name if Path(file).is_absolute() else file
            self._tables[key] = replace(table, source=name)
        return self._tables[key]

    def read_data_table(self, data: schema.Data, encoding: Encoding | None = None) -> Table:
        """Return the table `data.file`, read with the options of its section."""
        assert data.file is not None
        sheet = None if data.sheet is None else str(data.sheet)
        return self.read_table(data.file, data.header, encoding, sheet, data.encoding)

    def read_graph_file(self, file: str) -> bytes:
        """Return the content of a graph file. Raises InputError if it is missing or too large."""
        if file not in self._graph_files:
            self._graph_files[file] = read_bytes(
                self._get_existing_path(file), limits.MAX_FILE_BYTES
            )
        return self._graph_files[file]

    def import_model(self, file: str, logits: bool) -> ImportedModel:
        """Return the ONNX model in `file`, which the caller must not change. Raises InputError."""
        if (file, logits) not in self._models:
            self._models[file, logits] = import_onnx(self._get_existing_path(file), logits)
        return self._models[file, logits]

    def _get_existing_path(self, file: str) -> Path:
        path = self.get_path(file)
        if not os.path.isfile(path):
            raise InputError(
                f"there is no file {path}; a path is relative to the scenario's directory"
            )
        return path
