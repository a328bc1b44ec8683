"""Files past the real limits are refused by a process that has little memory."""

import gzip
import subprocess
import sys

import openpyxl
import pytest

CAPPED = (
    "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30));"
    "from flows.cli import main; sys.exit(main(sys.argv[1:]))"
)


def one_endless_line(path):
    path.write_bytes(gzip.compress(b"p,g\n1,") + gzip.compress(b"x" * 20_000_000) * 60)  # 1.2 GB


def half_a_million_columns(path):
    path.write_text("p,g," + ",".join(f"c{number}" for number in range(500_000)) + "\n" + "1," * 500_001 + "1\n")


def a_cell_in_the_far_corner(path):
    book = openpyxl.Workbook()
    book.active.append(["p", "g"])
    book.active.cell(50_000, 16_384, 1)  # 800 million cells
    book.save(path)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
@pytest.mark.parametrize("write", [one_endless_line, half_a_million_columns, a_cell_in_the_far_corner])
@pytest.mark.slow
def test_refused_within_a_gigabyte(tmp_path, write):
    write(tmp_path / "data")
    command = [sys.executable, "-c", CAPPED, "assess", tmp_path / "data", "--prediction", "p", "--sensitive", "g"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "") and "limit" in done.stderr, done.stderr
