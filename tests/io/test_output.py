import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ratinglab.io.output import write_table
from ratinglab.io.parallel import ahead, in_parallel

IDS = ["007", "=1+1", 'a "b", c', "007", "-5", "007"]
PLAIN = pd.DataFrame(
    {"user": IDS, "timestamp": pd.array([1, None, 3, 4, 5, 6], "Int64"), "prediction": 0.1}
)


def coded_batches():
    for start in range(0, len(PLAIN), 2):
        rows = PLAIN[start : start + 2]
        coded = pa.array(rows["user"]).dictionary_encode()
        yield rows.assign(user=pd.arrays.ArrowExtensionArray(coded))


def test_coded_batches_give_the_csv_of_one_plain_table(tmp_path):
    assert write_table(coded_batches(), tmp_path / "coded.csv") == len(PLAIN)
    write_table([PLAIN], tmp_path / "plain.csv")
    text = (tmp_path / "coded.csv").read_text()
    assert text == (tmp_path / "plain.csv").read_text()
    assert text.splitlines()[1:3] == ['"007",1,0.1', '"\'=1+1",,0.1']


def test_coded_batches_give_parquet_of_plain_text(tmp_path):
    assert write_table(coded_batches(), tmp_path / "out.parquet") == len(PLAIN)
    assert pq.read_schema(tmp_path / "out.parquet").field("user").type == pa.large_string()
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), PLAIN)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_in_another_thread_leaves_no_file(tmp_path, name):
    def failing():
        yield from coded_batches()
        raise OSError("gone")

    with pytest.raises(OSError, match="gone"):
        write_table(ahead(failing()), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_batches_keep_their_order():
    assert list(in_parallel(abs, ahead(iter(range(0, -50, -1))))) == list(range(50))
