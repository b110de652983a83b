"""Vectors and dense matrices as text."""

import gzip

import numpy as np
from saved_files import B, holds, refused, saved

TABLE = [[1.5, -2], [0.25, 4], [3, 1e-3]]
COLUMN = [1.5, 0.25, 3]


def test_savetxt_with_any_separator_and_encoding():
    for separator in (" ", ",", ";", "\t", ", ", ",\t"):
        for values in (B, B[:, 0], B[:1], B + 1j * B[::-1]):
            holds(saved(np.savetxt, values, delimiter=separator, header="made today", footer="end"), A=values)
    text = saved(np.savetxt, B, delimiter="\t", newline="\r\n").decode()
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        holds(("\ufeffL\u00e4nge\t\u8377\u91cd\r\n" + text).encode(encoding), A=B)


def test_long_tables_and_long_rows():
    values = np.arange(0.5, 200_000).reshape(-1, 4)
    text = "\n".join(",".join(map(str, row)) for row in values[:9000].tolist())
    for content in (text.encode(), gzip.compress(text.encode(), 1), text.encode("utf-16")):
        holds(content, A=values[:9000])
    holds(",".join(map(str, values.ravel().tolist())), A=values.reshape(1, -1))
    refused(text + "\n1,2,3,x", "line 9001: column 4 is 'x'")


def test_headers_indices_and_labels_are_passed_over():
    for text in [
        ",0,1\n0,1.5,-2.0\n1,0.25,4.0\n2,3.0,0.001\n",  # pandas
        "0,1\n1.5,-2.0\n0.25,4.0\n3.0,0.001\n",
        "\tu\tv\n2026-01-01\t1.5\t-2\n2026-01-02\t.25\t4\n2026-01-03\t3\t1e-3\n",
        "node,u,v,remark\n1,1.5,-2,fine\n2,0.25,4,\n3,3,1e-3,odd one\n",
        '"","V1","V2"\n"1",1.5,-2\n"2",0.25,4\n"3",3,0.001\n',  # R
        '"";"V1";"V2"\n"1";1,5;-2\n"2";0,25;4\n"3";3;0,001\n',
        '"V1" "V2"\n"1" 1.5 -2\n"2" 0.25 4\n"3" 3 0.001\n',
        '"V1" "V2"\n"a" 1.5 -2\n"b" 0.25 4\n"c" 3 0.001\n',
        "   1.5e+00\t  -2.0e+00\t\n   2.5e-01\t   4.0e+00\t\n   3.0e+00\t   1.0e-03\t\n",  # MATLAB
        "Loads;;\r\n;;\r\n;u (N);v (N)\r\n;1,5;-2\r\n;0,25;4\r\n;3;1,00E-03\r\n;;\r\n",  # Excel
        'sep=,\n"1,5",-2,\r"0,25",4,\r3,"0,001",\r',
        "1,5 -2\n0,25 4\n3 0,001\n",
        " 0.15D+01 -2.\n\n % more\n 2.5d-1 +4 # a remark\n 3 1.0-003\n",  # Fortran
    ]:
        holds(text, A=TABLE)
    for text in [
        "b\n1.5\n.25\n3",
        ",0\n0,1.5\n1,0.25\n2,3.0",
        "1,5\n0,25\n3",
        "b\n1,5\n0,25\n3,0",
        "sep=;\n1,5\n0,25\n3,0",
        "# index value\n0.0 1.5\n1.0 0.25\n2.0 3.0",
        "1.5,\n.25,\n3,",
    ]:
        holds(text, A=COLUMN)


def test_what_only_looks_like_a_header_or_an_index_stays():
    holds("0\n0.5\n1\n", A=[0, 0.5, 1])
    holds("0\n0\n4\n", A=[0, 0, 4])
    holds("0 1\n2 3\n4 5\n", A=[[0, 1], [2, 3], [4, 5]])
    holds("1 4\n2 5\n3 6\n", A=[[1, 4], [2, 5], [3, 6]])
    holds("1,0.5\n2,1.5\n", A=[[1, 0.5], [2, 1.5]])
    holds("4 1 2\n1 5 1\n2 1 6\n", A=[[4, 1, 2], [1, 5, 1], [2, 1, 6]])
    holds("2.0 2 2\n1 1 4\n2 2 3\n", A=[[2, 2, 2], [1, 1, 4], [2, 2, 3]])
    holds("2,1\n0,1\n", A=[[2, 1], [0, 1]])
    holds("1,2\n3,4\n5,-6\n", A=[[1, 2], [3, 4], [5, -6]])


def test_complex_numbers():
    for text in [
        "1+2i\n-3e-1-4i\n5",
        "1.0 + 2.0im\n-0.3 - 4.0im\n5.0 + 0.0im",
        " (1,2)\n (-.3, -4)\n (5,0)",
        "(1+2j)\n(-0.3+-4j)\n(5+0j)",
        "# re im\n1.0 2.0\n-.3 -4\n5 0",
        "b_real,b_imag\n1,2\n-.3,-4\n5,0",
        "re,im\n1,2\n-.3,-4\n5,0",
    ]:
        holds(text, A=[1 + 2j, -0.3 - 4j, 5])


def test_what_is_ambiguous_or_no_number_is_refused():
    for text, clue in [
        ("1,5\n2,25\n3,5\n", "line 1: '1,5' could be two columns"),
        ("% no banner\n2 2 3\n1 1 4\n2 1 -1.5\n2 2 3\n", "line 2: .* sizes of a sparse matrix"),
        ("3 3 2\n0 0 4.0\n2 2 3.0\n", "sizes of a sparse matrix"),
        ("1 1 4.0\n1 2 1.0\n2 1 2.0\n2 2 5.0\n", "entries of a sparse matrix"),
        ("row,col,value\n0,0,1.5\n1,0,2.5\n", "two indices"),
        ("3\n1.5\n2.5\n3.5\n", "size of the table"),
        (",a,b\nb,2.0,5.0\na,4.0,1.0\n", "in another order"),
        ("0,10\n1,-3\n2,7\n", "could be an index"),
        ("2,3.5\n0,1.5\n1,2.5\n", "could be an index"),
        ("0,1.5\n1,2.5\n2,3.5\n", "could be an index"),
        ("0\n1.5\n2.5\n", "the header that pandas writes"),
        (",b\n0,1.5\n2,2.5\n1,3.5\n", "line 3: .* does not count on"),
        ("V2,V1\n1.5,2\n", "put the columns in order"),
        ("z,y,x\n1.5,2,3\n", "put the columns in order"),
        ('"1,234",5\n6,7\n', "thousands separator"),
        ("1.234;5\n6;7\n", "thousands separator"),
        ("1.234,5;5\n6;7\n", "without thousands separators"),
        ("1.25;5\n6,5;7\n", "one decimal mark"),
        ("1.5 2\n3\n4 5\n", "line 2: '3' has 1 column"),
        ("1.5,,2\n3,4,5\n", "line 1: column 2 is empty"),
        ("1.5,2\n,\n3,4\n", "line 2: all cells"),
        ('b\n""\n1.5\n', "line 2: the cell is empty"),
        ("a,1.5\nb,2\nTotal,3.5\n", "line 3: the row 'Total'"),
        ("about 1.5,2\n3,4\n5,6\n", "line 1: column 1 is 'about 1.5'"),
        ("x,2.5\n3,4\n", "line 2: .* has no number there"),
        ("NA\n1.5\n", "line 1: .* 'NA'"),
        ("nan\n1.5\n", "not finite"),
        ("#DIV/0!\n1.5\n", "DIV/0"),
        ("(1.5)\n2\n", "not a number"),
        ("\u22121.5\n2\n", "typeset minus"),
        ("only words\n", "no row of numbers"),
        ("1.5\n2.5\n".encode("utf-16-le"), "NUL byte"),
    ]:
        refused(text, clue)
