import pytest

from axlewatch import InputError, LogReader, Reading, read_frames
from axlewatch.can.frames import BIT_RATE_SWITCH, ERROR, EXCESS_CODE_SHIFT, EXTENDED, FD, REMOTE, TRANSMITTED
from support import read_with_notices, rows


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "log").write_bytes(text.encode())
        return rows(read_frames(path))

    return read


@pytest.mark.parametrize(
    ("frame", "can_id", "flags", "length", "payload"),
    [
        ("123#1122", 0x123, 0, 2, "1122"),
        ("123#", 0x123, 0, 0, ""),
        ("123#11.22", 0x123, 0, 2, "1122"),
        ("00000123#aa", 0x123, EXTENDED, 1, "aa"),
        ("123#R", 0x123, REMOTE, 0, ""),
        ("123#R4", 0x123, REMOTE, 4, ""),
        ("123#AA R", 0x123, 0, 1, "aa"),
        ("123#AA T", 0x123, TRANSMITTED, 1, "aa"),
        ("123#AA 1\tFalse", 0x123, 0, 1, "aa"),
        ("123##1AABB", 0x123, FD | BIT_RATE_SWITCH, 2, "aabb"),
        ("123##0" + "11" * 64, 0x123, FD, 64, "11" * 64),
        ("123#1122334455667788_E", 0x123, (14 - 8) << EXCESS_CODE_SHIFT, 8, "1122334455667788"),
        ("20000040#0000000000000000", 0x40, ERROR, 8, ""),
        (" 0CF00400   [2]  01 8C", 0x0CF00400, EXTENDED, 2, "018c"),
        (" 0C0   [2]  41 42    'AB'", 0xC0, 0, 2, "4142"),
        (" 0C0  [12]  " + "11 " * 12, 0xC0, FD, 12, "11" * 12),
        (" 0C0   [4]  remote request", 0xC0, REMOTE, 4, ""),
        (" RX - -  0C0   [1]  41", 0xC0, 0, 1, "41"),
        (" 20000004   [8]  00 10 00 00 00 00 00 00   ERRORFRAME", 4, ERROR, 8, "0010"),
    ],
)
def test_candump_frames(read, frame, can_id, flags, length, payload):
    assert read(f"(1.5) vcan1 {frame}\n") == [(1_500_000_000, "vcan1", can_id, flags, length, bytes.fromhex(payload))]


def test_candump_dates_and_deltas(read):
    assert read("(2020-02-29 15:37:16.445425)  can0  123   [0]\n")[0][0] == 1582990636_445425000
    deltas = "".join(f" (000.00{digit}000)  can0  123   [0]\n" for digit in "052719")
    assert [row[0] // 10**6 for row in read(deltas)] == [0, 5, 7, 14, 15, 24]


SAME_TWO_FRAMES = {
    "road": "Time,Id,Byte1,Byte2,Byte3,Label\n0.25,1A0,0A,FF,,Benign\n1.5,C4,01,02,03,Masquerade\n",
    "daga": "timestamp,CAN_ID,DLC,PAYLOAD_HEX,PAYLOAD_BIN,ANOMALY\n"
    "2.5e-01,1A0,16,0AFF,0,False\n1.5,C4,24,010203,0,True\n",
    "hcrl": "0.25,01a0,2,0a,ff,R\n1.5,00c4,3,01,02,03,T\n",
    "survival": "0.25,01a0,2,0a ff,R\n1.5,00c4,3,01 02 03,T\n",
    "otids": "Timestamp: 0.25  ID: 01a0  000  DLC: 2  0a ff\nTimestamp: 1.5  ID: 00c4  000  DLC: 3  01 02 03\n",
    "crysys": "0.25    01a0    000    2    0a ff\n1.5    00c4    000    3    01 02 03\n",
    "recan": "0.25,can0,1A0,2,0000101011111111\r\n1.5,can0,0C4,3,000000010000001000000011\r\n",
    "forester": "timestamp,arbitration_id,data_field\n0.25,1A0,0AFF\n1.5,0C4,010203",
    "leaf": "ParserFlags\tCounter\tTime\tFlags\tCAN ID\tLen\tData\t\n"
    "1\t1\t250\t\t0x000001a0\t2\t0x0a ff \t\n1\t2\t1500\t\t0x000000c4\t3\t0x01 02 03 \t\n",
    "trc": ";$FILEVERSION=1.1\n;\n  1)  250.0  Rx  01A0  2  0A FF\n"
    "  2)  260.0  Warng  FFFFFFFF  4  00 00 00 08  BUSHEAVY\n"
    "  3)  1500.0  Rx  00C4  3  01 02 03\n",
    "spreadsheet": '\ufeffMy drive\r\n;;\r\n"DATA";"Time (ms)";"ID"\r\n'
    '"0A FF";"250,0";"1a0"\r\n;;\r\n010203;1500;c4\r\n',
    "carriage returns": "(0.25) can0 1A0#0AFF\r(1.5) can0 0C4#010203\r",
    "pandas": ",time,id,dlc,data\n0,0.25,1A0,2.0,0AFF\n1,1.5,C4,3.0,010203\n",
    "columns reordered": "B3,B1,B2,ID,Time,DLC\n00,0A,FF,1A0,0.25,2\n03,01,02,C4,1.5,3\n",
    "python-can": "data,timestamp,arbitration_id,extended,remote,error,dlc,note\n"
    "Cv8=,0.25,0x1a0,0,0,0,2,\nAQID,1.5,0xc4,0,0,0,3,\n",
    "decimal bytes": "time,id,d0,d1,d2\n0.25,0x1A0,10,255\n1.5,0xC4,1,2,3\n",
}


@pytest.mark.parametrize("layout", SAME_TWO_FRAMES)
def test_every_layout_gives_the_same_frames(read, layout):
    assert read(SAME_TWO_FRAMES[layout]) == [
        (250_000_000, "can0", 0x1A0, 0, 2, b"\x0a\xff"),
        (1_500_000_000, "can0", 0xC4, 0, 3, b"\x01\x02\x03"),
    ]


def test_ids_that_cannot_be_hex_are_decimal(read):
    assert [row[2] for row in read("time,can_id,data\n0.1,217058307,00\n0.2,256,00\n")] == [0x0CF00C03, 256]
    with pytest.warns(UserWarning, match="read as hex; if they are not, add --id-base 10"):
        assert [row[2] for row in read("time,can_id,data\n0.1,110,00\n0.2,256,00\n")] == [0x110, 0x256]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("\0\1\2\3" * 50, "binary"),
        ("Dear diary,\nit is 9 o'clock.\n", "not a CAN log.*line 2"),
        ("time,id,data\n", "no frame"),
        ('time,id,data\n"1,673.5",123,00\n', "line 2 does not fit the header"),
        ("when,id,data\n0.1,12A,00\n0.2,12A,00\n", "--columns time=1"),
        ('Time Stamp,ID,Extended,LEN,D1\n"1,857",1A0,false,1,00\n', "thousands separators"),
        ("timestamp,arbitration_id,extended,dlc\n" + "0.1,0x1b0,0,8\n" * 9, "not a CAN log"),
        ("time,id,data\n1000,123,00\n", "unknown unit"),
        ("time,id,data\n" + "".join(f"0.1,{n},00\n" for n in range(100, 120)), "hex or decimal; add --id-base"),
        ("(1.0) can0 123#00\n" + "x" * 3_000_000, "line 2 is longer than the limit"),
        ("".join(f"(1.0) can{bus} 123#00\n" for bus in range(40)), "line 33: more than the limit of 32 buses"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_unusable_files_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("last", ["(3.0) can0 123#AAB", "(3.0) can0 123#AA", "(3.0) can0 123 [2] AA B", "(3.0) ca"])
def test_a_cut_last_line_invents_no_frame(tmp_path, last):
    (path := tmp_path / "log").write_text(f"(1.0) can0 123#AABB\n(2.0) can0 123#AABB\n{last}")
    reader = LogReader(path)
    assert sum(map(len, reader)) == 2
    assert "line 3" in reader.notices[0]


def test_a_broken_line_is_counted_with_its_number(tmp_path):
    (path := tmp_path / "log").write_text("(1.0) can0 123#AA\n\n(2.0) can0 123#AABBZ\n(3.0) can0 124#CC\n")
    reader = LogReader(path)
    assert [row[5] for batch in reader for row in rows(batch)] == [b"\xaa", b"\xcc"]
    assert "1 line could not be read as candump (line 3)" in reader.notices[0]
    with pytest.warns(UserWarning, match="line 3"):
        read_frames(path)


@pytest.mark.parametrize("line", ["  can0  123   [1]  AA", "can0 123#AA", "  can0  123   [1]  AA   '.'"])
def test_candump_without_times_says_so(tmp_path, line):
    (path := tmp_path / "log").write_text(f"{line}\n{line}\n")
    frames, [notice] = read_with_notices(path)
    assert [row[2:] for row in frames] == 2 * [(0x123, 0, 1, b"\xaa")]
    assert "no timestamps, so timing checks are off" in notice


def test_trc_remote_and_extended_frames(read):
    text = ";$FILEVERSION=1.1\n 1) 1.0 Rx 0123 4 RTR\n 2) 2.0 Rx 00000800 1 AA\n 3) 3.0 Rx 00000123 0\n"
    assert [row[2:5] for row in read(text)] == [(0x123, REMOTE, 4), (0x800, EXTENDED, 1), (0x123, EXTENDED, 0)]


def test_gvret_counts_microseconds(read):
    text = "Time Stamp,ID,Extended,Dir,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8\n973,0000013B,false,Rx,0,1,00\n"
    assert read(text) == [(973_000, "0", 0x13B, 0, 1, b"")]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Zeit;Kennung;A;B\n250;416;10;255\n", {"time": "zeit", "id": "Kennung", "data": "A..B"}),
        ("250 x 416 10 255\n", {"time": 1, "id": 3, "data": "4..5"}),
    ],
)
def test_options_name_the_columns_of_any_table(tmp_path, text, columns):
    (path := tmp_path / "log").write_text(text)
    reading = Reading(columns=columns, time_unit="ms", id_base=10, byte_base=10)
    assert rows(read_frames(path, reading)) == [(250_000_000, "can0", 0x1A0, 0, 2, b"\x0a\xff")]
    with pytest.raises(InputError, match="--columns"):
        read_frames(path)


def test_a_base_that_turns_out_wrong_is_an_error(tmp_path):
    (path := tmp_path / "log").write_text("time,id,d0\n" + "0.1,123,1\n" * 500 + "0.2,123,A\n" * 9)
    with pytest.raises(InputError, match=r"line 502.*--byte-base 16"):
        read_frames(path)


def test_a_spreadsheet_error_is_no_comment(tmp_path):
    (path := tmp_path / "log").write_text("time,id,data\n0.1,1A0,00\n# a remark\n#N/A,1A0,00\n0.3,1A0,00\n")
    assert "1 line could not be read as table (line 4)" in read_with_notices(path)[1][0]


def test_a_header_counts_for_more_than_rows_that_fit_another_layout(tmp_path):
    (path := tmp_path / "log").write_text("time,dlc,id,data\n1.0,1,01,AA\n2.0,1,01,AA\n3.0,1A0,1,BB\n")
    frames, [notice] = read_with_notices(path)
    assert (len(frames), "(line 4)" in notice) == (2, True)


def test_a_table_without_payloads_does_not_pass_for_empty_frames(tmp_path):
    (path := tmp_path / "log").write_text("1.5,can0,1A0,0,\n2.5,can0,1A0,0,\n")
    with pytest.raises(InputError, match="not a CAN log"):
        read_frames(path)
