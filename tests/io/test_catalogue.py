"""The same galaxies come out of every kind of table, value for value."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tables_io
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from hypothesis import given
from hypothesis import strategies as st
from rail.core.data import TableHandle

from arborz.errors import ArborZError
from rail.arborz_io.catalogue import open_catalogue

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*pickle")

N = 45
IDS = {
    "int64": 2**62 + 3 * np.arange(N),
    "uint64": np.uint64(2**64 - 1) - np.arange(N, dtype=np.uint64),
    "padded": np.array([f"{row:03d}" for row in range(N)]),
    "growing": np.array([f"g{row}" + "é" * row for row in range(N)]),
}


def galaxies(ids="int64"):
    rng = np.random.default_rng(0)
    table = {"object_id": IDS[ids], "g": rng.normal(24, 1, N), "r": rng.normal(23, 1, N)}
    table["g"][[1, 2, 3, 4]] = np.nan, 99, -99, np.inf
    return table


def as_bytes(table):
    ids = table["object_id"]
    return table | {"object_id": np.char.encode(ids) if ids.dtype.kind == "U" else ids}


def masked(table):
    hidden = np.isnan(table["g"])
    return Table(table | {"g": MaskedColumn(np.where(hidden, 21.0, table["g"]), mask=hidden)})


def save_hdf5(table, path, group="photometry"):
    with h5py.File(path, "a") as file:
        for name, column in as_bytes(table).items():
            file[f"{group}/{name}"] = column


def save_parts(table, path):
    path.mkdir()
    for part in range(12):
        pq.write_table(pa.table(table).slice(4 * part, 4), path / f"part.{part}.parquet")
    (path / "_SUCCESS").touch()
    (path / "README").write_text("not a part")


def indexed(table):
    return pd.DataFrame(table).set_index("object_id")


FILES = {
    "grouped.hdf5": save_hdf5,
    "other_group.hdf5": lambda table, path: save_hdf5(table, path, "survey/deep"),
    "flat.h5": lambda table, path: save_hdf5(table, path, ""),
    "astropy.hdf5": lambda t, path: masked(as_bytes(t)).write(path, path="t", serialize_meta=True),
    "pandas_columns.h5": lambda table, path: pd.DataFrame(table).to_hdf(path, key="df"),
    "pandas.h5": lambda table, path: indexed(table).to_hdf(path, key="df"),
    "groups.pq": lambda table, path: pq.write_table(pa.table(table), path, row_group_size=8),
    "indexed.parquet": lambda table, path: indexed(table).to_parquet(path),
    "parts": save_parts,
    "masked.fits": lambda table, path: fits_with_bytes(table).writeto(path),
    "zipped.fits.gz": lambda table, path: fits_with_bytes(table).writeto(path),
    "records.npy": lambda table, path: np.save(path, Table(table).as_array()),
    "arrays.npz": lambda table, path: np.savez(path, **table),
    "indexed.csv": lambda table, path: indexed(table).to_csv(path),
    "zipped.csv.gz": lambda table, path: pd.DataFrame(table).to_csv(path),
    "astropy.ecsv": lambda table, path: masked(table).write(path),
    "commented.txt": lambda t, path: masked(t).write(path, format="ascii.commented_header"),
    "aligned.cat": lambda t, path: Table(t).write(path, format="ascii.fixed_width_two_line"),
}
IN_MEMORY = {
    "dict": dict,
    "nested dict": lambda table: {"photometry": table},
    "lists": lambda table: {name: column.tolist() for name, column in table.items()},
    "masked arrays": lambda table: table | {"g": np.ma.array(masked(table)["g"])},
    "shuffled index": lambda table: pd.DataFrame(table, index=np.arange(N)[::-1] + 5),
    "ids as index": indexed,
    "nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "arrow backend": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "categories": lambda table: pd.DataFrame(table).astype({"object_id": "category"}),
    "astropy": masked,
    "quantities": lambda table: QTable(masked(table), units={"g": "mag", "r": "mag"}),
    "pyarrow": pa.table,
    "recarray": lambda table: pd.DataFrame(table).to_records(index=False),
    "handle": lambda table: TableHandle("input", data=table),
}


def fits_with_bytes(table):
    return fits.table_to_hdu(masked(as_bytes(table)))


def assert_holds(source, table):
    expected_ids = as_bytes(table)["object_id"]
    expected = np.column_stack([table["r"], table["g"]])
    with open_catalogue(source, "photometry") as catalogue:
        assert catalogue.n_rows == N
        np.testing.assert_array_equal(catalogue.read(["R", "g"]), expected)
        chunks = list(catalogue.chunks(["r", "g"], 7, catalogue.id_column(), start=3, stop=41))
    assert [(c.start, c.end) for c in chunks] == [(s, min(s + 7, 41)) for s in range(3, 41, 7)]
    for start, end, values, ids in chunks:
        np.testing.assert_array_equal(values, expected[start:end])
        np.testing.assert_array_equal(ids, expected_ids[start:end], strict=True)


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("name", FILES)
def test_files_give_the_same_galaxies(name, ids, tmp_path):
    FILES[name](galaxies(ids), tmp_path / name)
    assert_holds(tmp_path / name, galaxies(ids))


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("kind", IN_MEMORY)
def test_tables_in_memory_give_the_same_galaxies(kind, ids):
    assert_holds(IN_MEMORY[kind](galaxies(ids)), galaxies(ids))


@pytest.mark.parametrize("suffix", ["hdf5", "hf5", "h5", "fits", "pq", "parquet", "csv"])
def test_files_that_tables_io_writes(suffix):
    path = tables_io.write(pd.DataFrame(galaxies()), "table", suffix)
    assert_holds(TableHandle("input", path=path), galaxies())


@pytest.mark.parametrize("make", [indexed, pd.DataFrame])
def test_pandas_table_store(make):
    make(galaxies("padded")).to_hdf("table.h5", key="df", format="table", data_columns=["r"])
    assert_holds("table.h5", galaxies("padded"))


def test_a_pandas_store_runs_no_code():
    pd.DataFrame({"id": [Path("a")], "g": [1.0]}).to_hdf("table.h5", key="df")
    with pytest.raises(ArborZError, match="pickled pathlib"), open_catalogue("table.h5") as table:
        table.id_dtype("id")


def test_evenly_spaced_index_which_parquet_keeps_as_a_note():
    frame = pd.DataFrame({"g": np.zeros(5)}, index=pd.RangeIndex(10, 20, 2, name="id"))
    frame.to_parquet("table.pq")
    (chunk,) = open_catalogue("table.pq").chunks([], 10, "id", start=1)
    assert chunk.ids.tolist() == [12, 14, 16, 18]


def test_fits_ascii_table():
    fits.TableHDU.from_columns([fits.Column("g", "D", array=[24.5, 23])]).writeto("table.fits")
    assert open_catalogue("table.fits").read(["g"]).tolist() == [[24.5], [23]]


def test_fits_nulls_and_scaling():
    column = fits.Column("g", "J", null=-1, array=[2450, -1, 2300])
    fits.BinTableHDU.from_columns([column]).writeto("table.fits")
    fits.setval("table.fits", "TSCAL1", value=0.01, ext=1)
    with open_catalogue("table.fits") as catalogue:
        np.testing.assert_allclose(catalogue.read(["g"])[:, 0], [24.5, np.nan, 23.0])


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (np.array([3.0, np.nan]), [3, -1]),
        (np.array([3.5, 4.0]), [b"3.5", b"4"]),
        (np.array([3, 4], ">i2"), [3, 4]),
        (np.ma.array([2**60 + 1, 4], mask=[0, 1]), [2**60 + 1, -1]),
        (pd.array([2**60 + 1, None], "Int64"), [2**60 + 1, -1]),
        ([2**70, 1], [b"1180591620717411303424", b"1"]),
        (["12", None], [b"12", b""]),
        ([12, "a"], [b"12", b"a"]),
        (pa.array(["a", None], pa.string_view()), [b"a", b""]),
        (pa.array([b"a", None], pa.binary_view()), [b"a", b""]),
    ],
)
def test_odd_ids(ids, expected):
    (chunk,) = open_catalogue({"id": ids}).chunks([], 10, "id")
    assert chunk.ids.tolist() == expected


def test_id_column_is_the_option_then_the_usual_names():
    catalogue = open_catalogue({"ID": [1], "objectId": [2], "name": ["a"]})
    assert catalogue.id_column() == "objectId"
    assert catalogue.id_column("NAME") == "name"
    assert catalogue.id_column(None, preferred="name") == "name"
    assert catalogue.id_column(None, preferred="absent") == "objectId"
    assert open_catalogue({"g": [1]}).id_column() is None


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("ra objID specObjID", "objID"),
        ("COADD_OBJECT_ID", "COADD_OBJECT_ID"),
        ("BRICKID OBJID TARGETID", "TARGETID"),
        ("brickid objid ls_id", "ls_id"),
        ("BRICKID OBJID", None),
        ("SOURCE_ID", "SOURCE_ID"),
    ],
)
def test_surveys_id_columns(columns, expected):
    assert open_catalogue({name: [1] for name in columns.split()}).id_column() == expected


@given(st.integers(0, 150_000), st.integers(0, 150_000), st.integers(500, 200_000))
def test_chunks_cover_the_rows_asked_for(start, stop, size):
    rows = np.arange(140_000)
    chunks = list(open_catalogue({"id": rows}).chunks(["id"], size, "id", start, stop))
    assert all(len(chunk.ids) == size for chunk in chunks[:-1])
    assert sum(len(chunk.ids) for chunk in chunks) == len(rows[start:stop])
    for chunk in chunks:
        np.testing.assert_array_equal(chunk.ids, rows[chunk.start : chunk.end])
        np.testing.assert_array_equal(chunk.values[:, 0], chunk.ids)


def test_values_are_copies():
    table = galaxies()
    (chunk,) = open_catalogue(table).chunks(["r"], N, "object_id")
    assert not np.shares_memory(chunk.values, table["r"])
    assert not np.shares_memory(chunk.ids, table["object_id"])


@pytest.mark.parametrize("name", ["grouped.hdf5", "groups.pq", "masked.fits", "pandas_columns.h5"])
@pytest.mark.parametrize("n_rows", [0, 1])
def test_zero_rows_and_one(name, n_rows, tmp_path):
    FILES[name]({key: column[:n_rows] for key, column in galaxies().items()}, tmp_path / name)
    with open_catalogue(name) as catalogue:
        assert catalogue.read(["g", "r"]).shape == (n_rows, 2)
        assert len(list(catalogue.chunks(["g"], 5, "object_id"))) == n_rows


def test_several_tables_need_a_name():
    save_hdf5(galaxies(), "two.hdf5", "deep")
    save_hdf5({key: column[:3] for key, column in galaxies().items()}, "two.hdf5", "wide")
    with pytest.raises(ArborZError, match=r"two.hdf5 .*'deep', 'wide'.*hdf5_groupname"):
        open_catalogue("two.hdf5", "photometry")
    with open_catalogue("two.hdf5", "wide") as catalogue:
        assert catalogue.n_rows == 3


@pytest.mark.filterwarnings("ignore:File may have been truncated")
@pytest.mark.parametrize("name", ["grouped.hdf5", "groups.pq", "masked.fits", "zipped.csv.gz"])
def test_a_cut_file_is_named(name, tmp_path):
    path = tmp_path / name
    FILES[name](galaxies(), path)
    path.write_bytes(path.read_bytes()[: -2500 if name.endswith("fits") else -100])
    with pytest.raises(ArborZError, match=name), open_catalogue(path) as catalogue:
        catalogue.read(["g"])


def test_a_part_without_the_column_is_named(tmp_path):
    save_parts(galaxies(), tmp_path / "parts")
    pq.write_table(pa.table({"r": [1.0]}), "parts/part.5.parquet")
    with pytest.raises(ArborZError, match=r"part.5.parquet lacks 'g'"):
        open_catalogue("parts").read(["g"])


@pytest.mark.parametrize(
    ("source", "names", "message"),
    [
        ("nowhere.csv", [], "nowhere.csv: no such file"),
        (np.zeros((3, 2)), [], "ndarray is not a catalogue"),
        ({"g": [1], "r": [1]}, ["g", "i"], "no column 'i'; its columns are 'g', 'r'"),
        ({"z": [1]}, ["z", "Z"], "no column 'Z'"),
        ({"Mag": [1], "MAG": [1]}, ["mag"], "several columns called 'mag'"),
        ({"g": [1], "r": [1, 2], "i": [1, 2]}, ["g"], "'g' .* has 1 rows, and the others have 2"),
        ({"g": np.zeros((3, 5))}, ["g"], "'g' .* each row holds 5 values"),
        ({"g": ["1", "bright"]}, ["g"], "'g' .* row 2 holds 'bright'"),
    ],
)
def test_errors_name_the_cause(source, names, message):
    with pytest.raises(ArborZError, match=message):
        open_catalogue(source).read(names)
