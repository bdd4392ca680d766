from ginigrove.cluster.partitions import Partition
from ginigrove.tables.options import ReadOptions


def test_without_a_header_the_columns_of_folders_still_go_by_name(tmp_path):
    (path := tmp_path / "rows.csv").write_text("1,2\n3,4\n")
    reading, folders = ReadOptions(no_header=True), {"day": "9", "year": "5"}
    like = ("first.csv", ["a", "b", "year", "day"])
    (batch,) = Partition(1, "rows.csv", reading, [], str(path), folders, like).batches()
    assert batch.frame.row(1, named=True) == {"a": "3", "b": "4", "year": "5", "day": "9"}
    assert batch.frame.columns == like[1]
