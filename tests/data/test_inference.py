import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix

from metaml._core.serialization import FileFormat
from metaml.data import (
    ColumnOptions,
    Columns,
    ParseOptions,
    hash_rows,
    infer_schema,
    parse_numbers,
    to_source,
)
from metaml.data._parsing import Parser
from metaml.data._reading_cost import estimate_reading_cost
from metaml.data._syntax import parse_number_strings

RNG = np.random.default_rng(0)
TIMES = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 2_000_000, 200), "min")
AMOUNTS = RNG.uniform(-9000, 9000, 200).round(2)
WORDS = [f"w{index}" for index in range(60)]
SWAP_MARKS = str.maketrans(",.", ".,")


def make_frame(values, from_file=False, **other_columns):
    frame = pd.DataFrame({"x": values, **other_columns})
    if from_file:
        frame.index = pd.RangeIndex(2, len(frame) + 2, name="line")
    return to_source(frame)


def read_values(frame, **parsing):
    return infer_schema(frame, ColumnOptions(parsing=ParseOptions(**parsing))).read_times(frame, 0)


def to_seconds(times):
    return ((pd.DatetimeIndex(times) - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()


def round_trip(value, directory):
    FileFormat("test").write(directory / "file", value)
    return FileFormat("test").read(directory / "file")


@pytest.mark.parametrize(
    "date_format",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d/%m/%y", "%m-%d-%y", "%d-%b-%y"),
        *("%d %b %Y", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S GMT", "%m/%d/%Y %I:%M %p", "%b %Y"),
        *("%d.%m.%Y %H:%M:%S.%f", "%Y年%m月%d日", "%Y-%m-%d %I:%M%p", "%Y-%m", "%d.%m.%y"),
        *("%d%b%Y", "%a %b %d %H:%M:%S %Y"),
    ],
)
def test_date_formats_give_the_exact_time(date_format):
    strings = TIMES.strftime(date_format)
    frame = make_frame(strings)
    schema, expected = infer_schema(frame), to_seconds(pd.to_datetime(strings, format=date_format))
    assert schema.kinds[0] == "date"
    np.testing.assert_array_equal(schema.read_times(frame, 0), expected)
    single_rows = [schema.read_times(frame[row : row + 1], 0)[0] for row in range(10)]
    np.testing.assert_array_equal(single_rows, expected[:10])


def test_one_column_may_mix_date_formats():
    strings = ["31st Jan 2024 9pm", "2024-02-01", "3 Sept 2024", "13/2/2024 7:05", "n/a"]
    expected = ["2024-01-31 21:00", "2024-02-01", "2024-09-03", "2024-02-13 07:05", None]
    np.testing.assert_array_equal(read_values(make_frame(strings)), to_seconds(expected))


def test_offsets_are_converted_to_utc():
    strings = ["31/01/2024 10:00 +02:00", "31/01/2024 10:00Z", "31/01/2024 10:00 -0130"]
    strings += ["31/01/2024 10:00+02", "2024-01-31 10:00 PST"]
    expected = ["2024-01-31 08:00", "2024-01-31 10:00", "2024-01-31 11:30"]
    expected += ["2024-01-31 08:00", "2024-01-31 18:00"]
    np.testing.assert_array_equal(read_values(make_frame(strings)), to_seconds(expected))


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    "format_amount",
    [
        "{:,.2f}".format,
        "${:,.2f}".format,
        "{:.2f}%".format,
        "{:.2f} kg".format,
        "USD {:.2f}".format,
        lambda x: f"{x:,.2f} €".translate(SWAP_MARKS),
        lambda x: f"{x:,.2f}".replace(",", "\u202f").replace(".", ",").replace("-", "\u2212"),
        lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}",
        lambda x: f"{-x}-" if x < 0 else f"+{x}",
    ],
)
def test_number_formats_give_the_exact_value(format_amount, from_file):
    frame = make_frame([*map(format_amount, AMOUNTS), "#DIV/0!", "NULL", "?"], from_file)
    np.testing.assert_array_equal(read_values(frame), [*AMOUNTS, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    ("strings", "expected"),
    [
        (["1:30:00", "2 days 01:30:00", "-"], [5400, 178_200, np.nan]),
        (["9:15 AM", "12:00 am", "13:00"], [33_300, 0, 46_800]),
        (["TRUE", "false", "?"], [1, 0, np.nan]),
        (["1 month", "36 months"], [1, 36]),
        (["12,34,567.5", "1"], [1_234_567.5, 1]),
    ],
)
def test_durations_booleans_and_units(strings, expected):
    np.testing.assert_array_equal(read_values(make_frame(strings)), expected)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"{code:05}" for code in RNG.integers(0, 30, 200)], "category"),
        (["1.2.3", "1.2.4", "2.0.1"] * 9, "category"),
        (["2", "4", "more"] * 9, "category"),
        ([f"20{year:02}-{year + 1:02}" for year in range(14)] * 2, "category"),
        ([";".join(map(str, RNG.integers(0, 40, 4))) for _ in range(200)], "text"),
        (["3A", "4A"] * 9, "category"),
        (["NA", "DE", "FR"] * 9, "category"),
        (["01/02/2024", "03/04/2024"] * 9, "category"),
        ([f"order-{index}" for index in range(200)], "identifier"),
        ([f"Order {index}" for index in range(200)], "identifier"),
        ([RNG.bytes(8).hex() for _ in range(200)], "identifier"),
        (["".join(RNG.choice(list("的一是在不了有和人这"), 9)) for _ in range(200)], "text"),
        ([" ".join(RNG.choice(WORDS, 2)) for _ in range(200)], "text"),
        ([";".join(RNG.choice(WORDS, 4)) for _ in range(200)], "text"),
        ([list(RNG.choice(WORDS, 2)) for _ in range(200)], "text"),
    ],
)
def test_kind_of_strings(values, kind):
    assert infer_schema(make_frame(values, y=range(len(values)))).kinds[0] == kind


def test_ambiguous_dates_need_another_column_or_an_option():
    strings = [f"{month:02}/02/2024" for month in range(1, 13)]
    with pytest.raises(ValueError, match=r"'x': '01/02/2024' may be 2024-02-01 or 2024-01-02"):
        read_values(make_frame(strings))
    by_column = read_values(make_frame(strings, y=["01/31/2024"] * 12))
    assert by_column[0] == to_seconds(["2024-01-02"])[0]
    assert read_values(make_frame(strings), date_order="dmy")[0] == to_seconds(["2024-02-01"])[0]


def test_ambiguous_numbers_need_another_column_or_an_option():
    strings = ["1.234", "2.500"]
    with pytest.raises(ValueError, match=r"line 2, column 'x': '1.234' may be .*--decimal"):
        read_values(make_frame(strings, from_file=True))
    assert read_values(make_frame(strings, True, y=["0,5", "1"]))[0] == 1234
    assert read_values(make_frame(strings, True), decimal=".")[0] == 1.234
    assert parse_numbers(pd.Series(strings), ParseOptions())[0] == 1.234


def test_stray_word_in_a_file_is_reported_by_line():
    with pytest.raises(ValueError, match=r"line 202, column 'x': 'oops'.*--missing"):
        infer_schema(make_frame([*map(str, AMOUNTS), "oops"], from_file=True))


def test_saved_schema_keeps_formats_and_options(tmp_path):
    prices = [f"{amount:.2f} €".replace(".", ",") for amount in AMOUNTS]
    frame = make_frame(TIMES.strftime("%d/%m/%Y"), price=prices, age=AMOUNTS)
    options = ColumnOptions(parsing=ParseOptions(missing=("-999",)))
    schema = round_trip(infer_schema(frame, options), tmp_path)
    strings = schema.read(make_frame(["03/04/2021"], price=["1.234 €"], age=[-999.0]))
    typed = schema.read(make_frame([pd.Timestamp("2021-04-03")], price=[1234], age=["n/a"]))
    np.testing.assert_array_equal(strings.numbers, typed.numbers)
    np.testing.assert_array_equal(strings.numbers[0, :2], [1234, np.nan])
    assert schema.decimal_comma_columns == [1]
    overridden = schema.with_parse_options(ParseOptions(date_order="mdy"))
    assert overridden.read_times(make_frame(["03/04/2021"]), 0) == to_seconds(["2021-03-04"])
    assert overridden.parse_options.missing == ("-999",)
    with pytest.raises(ValueError, match=r"column 'price': '\$5'"):
        schema.read(make_frame(["03/04/2021"], price=["$5"], age=[1]))


@pytest.mark.parametrize(
    "aware",
    [
        make_frame(TIMES.tz_localize("Asia/Tokyo")),
        make_frame(TIMES.strftime("%Y-%m-%dT%H:%M:%S.%f+09:00")),
        make_frame(TIMES.tz_localize("UTC").astype(object)),
        to_source(pl.from_pandas(pd.DataFrame({"x": TIMES.tz_localize("Asia/Tokyo")}))),
    ],
)
def test_time_zone_on_one_side_only_is_refused(aware):
    for fitted, predicted in ((aware, make_frame(TIMES)), (make_frame(TIMES), aware)):
        with pytest.raises(ValueError, match=r"column 'x' had (a|no) time zone"):
            infer_schema(fitted).read(predicted)


@pytest.mark.parametrize(
    ("levels", "values", "codes"),
    [
        (["02116", "10001"], [2116, 10001], [0, 1]),
        (["high", "low"], ["Low", "HIGH"], [1, 0]),
        ([False, True], [1, 0], [1, 0]),
        (["US", "us"], ["Us", "us"], [-1, 1]),
    ],
)
def test_respelled_level_matches_only_a_unique_level(levels, values, codes):
    schema = infer_schema(make_frame(pd.Categorical(levels)))
    assert schema.read(make_frame(values)).categories.ravel().tolist() == codes


def test_high_rate_of_unseen_levels_is_reported():
    schema = infer_schema(make_frame(["a", "b"] * 20))
    with pytest.warns(UserWarning, match="'x' has in 50% of its rows none of the levels"):
        schema.read(make_frame(["a", "c"] * 20))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_large_integer_codes_stay_exact(convert):
    codes = pd.array([2**60 + 1, 2**60 + 2] * 3 + [None], dtype="Int64")
    source = to_source(convert(pd.DataFrame({"x": codes})))
    schema = infer_schema(source)
    assert schema.read(source).categories.ravel().tolist() == [0, 1] * 3 + [-1]
    with pytest.raises(ValueError, match="floats round"):
        schema.read(source.astype(float))


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, csr_matrix])
def test_sparsity_is_decided_for_each_column(convert):
    timestamps = 1.7e15 + 1e9 * np.arange(200)
    one_hot = np.eye(100)[np.arange(200) % 100]
    source = to_source(convert(np.column_stack([one_hot, AMOUNTS, timestamps])))
    schema = infer_schema(source)
    table = schema.read(source)
    assert schema.get_dense_origins() == [100, 101]
    np.testing.assert_array_equal(table.sparse.toarray(), one_hot)
    np.testing.assert_array_equal(table.numbers[:, 0], AMOUNTS.astype(np.float32))
    assert (np.diff(table.numbers[:, 1]) > 0).all()


@pytest.mark.parametrize("dtype", [int, float, object])
def test_masked_values_are_missing(dtype):
    source = to_source(np.ma.masked_equal(np.array([[1], [-999], [3]], dtype), -999))
    np.testing.assert_array_equal(infer_schema(source).read(source).numbers.ravel(), [1, np.nan, 3])


@pytest.mark.parametrize(
    "convert", [lambda table: table.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow, pa.table]
)
def test_arrow_types(convert):
    columns = {
        "decimal": pa.array([decimal.Decimal("1.5"), None, decimal.Decimal("2.5")]),
        "dictionary": pa.array(["1 kg", "2 kg", None]).dictionary_encode(),
        "list": pa.array([[1, 2], None, [3, 4]]),
        "struct": pa.array([{"a": 5, "b": 6}, {"a": 7, "b": None}, None]),
        "time": pa.array([datetime.time(1), datetime.time(2), None]),
        "date": pa.array([datetime.date(2024, 1, 1), datetime.date(2024, 1, 3), None]),
    }
    source = to_source(convert(pa.table(columns)))
    schema = infer_schema(source)
    assert schema.kinds.tolist() == ["number", "category", "list", "list", "duration", "date"]
    assert schema.read(source).numbers[0, :7].tolist() == [1.5, 1, 2, 5, 6, 3600, -1]


def test_lists_of_varying_length_are_summarized():
    frame = make_frame([[1, 3], [5], "[1.0, 3.0]"])
    numbers = infer_schema(frame).read(frame).numbers
    assert numbers[0].tolist() == numbers[2].tolist() == [2, 2, 1, 1, 3, 4, 1, 3]


@pytest.mark.parametrize(
    "names", [TIMES[:2], TIMES[:2].date, TIMES[:2].to_period("D"), pd.interval_range(0, 2)]
)
def test_dates_as_column_names_survive_saving(names, tmp_path):
    frame = pd.DataFrame(np.eye(2), columns=names)
    columns = round_trip(Columns.from_source(frame, infer_schema(frame)), tmp_path)
    assert columns.matches(frame)
    assert not columns.matches(frame.iloc[:, ::-1])


def test_frame_with_a_block_for_each_column_is_merged():
    frame = pd.concat([pd.Series(AMOUNTS, name=index) for index in range(300)], axis=1)
    assert frame._mgr.nblocks == 300
    assert to_source(frame)._mgr.nblocks == 1


def test_column_kinds_override_the_inference():
    frame = make_frame([1, 2, 3], day=[20240131, 20240201, 20240202], code=["01", "02", "03"], id=4)
    kinds = {"x": "category", "day": "date", "code": "number", "id": "identifier"}
    schema = infer_schema(frame, ColumnOptions(kinds))
    assert schema.kinds.tolist() == list(kinds.values())
    assert schema.read(frame).numbers[:, :2].tolist() == [[1, -1], [2, 0], [3, 1]]


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"xx": "text"}, "names 'xx'.*Did you mean 'x'"),
        ({"x": "categorical"}, "Use one of"),
        ({"x": "number"}, "column 'x': 'a' is not a number"),
        (["x"], "must be a dict"),
    ],
)
def test_invalid_column_kinds_are_refused(kinds, message):
    with pytest.raises(ValueError, match=message):
        infer_schema(make_frame(["a", "b"]), ColumnOptions(kinds))


def test_strip_units_accepts_a_unit_that_fit_did_not_see():
    schema, frame = infer_schema(make_frame(AMOUNTS)), make_frame(["$5.5", "$7"], from_file=True)
    with pytest.raises(ValueError, match=r"line 2.*--strip-units"):
        schema.read(frame)
    table = schema.with_parse_options(ParseOptions(strip_units=True)).read(frame)
    assert table.numbers.ravel().tolist() == [5.5, 7]


def test_no_break_space_does_not_make_a_new_level():
    schema = infer_schema(make_frame(["New York", "New\xa0York", "Lima"]))
    assert schema.categories[0].levels == ["Lima", "New York"]


def test_missing_value_in_a_sparse_column_counts_as_the_majority_value():
    X = np.column_stack([np.arange(200) % 10 > 0, np.eye(80)[np.arange(200) % 80]])
    row = np.zeros((1, 81))
    row[0, :2] = np.nan
    assert infer_schema(X).read(row).sparse.toarray()[0, :2].tolist() == [1, 0]


def test_numeric_strings_are_encoded_exactly_as_numbers():
    columns = {"x": 1.7e9 + AMOUNTS, "y": AMOUNTS}
    numbers = pd.DataFrame(columns)
    strings = numbers.assign(x=[repr(x).replace(".", ",") for x in numbers["x"].tolist()])
    expected = infer_schema(numbers).read(numbers).numbers
    np.testing.assert_array_equal(infer_schema(strings).read(strings).numbers, expected)


def test_fit_parses_each_column_once(monkeypatch):
    frame = make_frame(TIMES.strftime("%d/%m/%Y %H:%M"), price=[f"${x:,.2f}" for x in AMOUNTS])
    parser = Parser(frame, ParseOptions())
    schema = infer_schema(frame, parser=parser)
    expected = schema.read(frame).numbers
    monkeypatch.delattr(Parser, "parse_styles")
    np.testing.assert_array_equal(schema.read(frame, parser).numbers, expected)


@pytest.mark.parametrize(
    "string", ["1,2,3", "--5", "(-5)", "-5-", "1_0", "1\n2", "1true", "-", "("]
)
def test_a_malformed_number_does_not_affect_its_neighbors(string):
    numbers = parse_number_strings(["1,000", string, "(2)"], ".")
    np.testing.assert_array_equal(numbers, [1000, np.nan, -2])


def test_reading_cost_follows_the_distinct_values_to_parse():
    def estimate_seconds(values):
        return estimate_reading_cost(make_frame(values))[0]

    day_first = TIMES.strftime("%d/%m/%Y %H:%M")
    half_missing = estimate_seconds(np.where(np.arange(200) % 2, day_first, "n/a"))
    assert (
        estimate_seconds(day_first) > half_missing > 3 * estimate_seconds(day_first[:2].repeat(9))
    )
    assert estimate_seconds(day_first) > 2 * estimate_seconds(TIMES.astype(str))
    assert estimate_seconds([[1.0] * 100] * 9) > 5 * estimate_seconds([[1.0]] * 9)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_row_hashes_do_not_depend_on_the_number_format(offset):
    amounts = offset + AMOUNTS.round()
    frames = make_frame(amounts), make_frame([f"${amount:,.2f}" for amount in amounts])
    schemas = [infer_schema(frame) for frame in frames]
    hashes = [hash_rows(s, X, s.read(X)) for s, X in zip(schemas, frames, strict=True)]
    np.testing.assert_array_equal(*hashes)


def read_requested_dates(values):
    frame = make_frame(values)
    return infer_schema(frame, ColumnOptions({"x": "date"})).read_times(frame, 0)


@pytest.mark.parametrize("convert", [list, pd.Categorical])
@pytest.mark.parametrize(
    "date_format",
    [
        "%Y%m",
        "%Y%m%d",
        "%Y%m%d%H",
        "%Y%m%d%H%M",
        "%Y%m%d%H%M%S",
        "%b-%y",
        "%b %Y",
        "%Y-%m",
        "%Y-%m-%d",
    ],
)
def test_requested_dates_give_the_exact_time(date_format, convert):
    strings = TIMES.strftime(date_format)
    expected = to_seconds(pd.to_datetime(strings, format=date_format))
    np.testing.assert_array_equal(read_requested_dates(convert(strings)), expected)
    if strings[0].isdigit():
        integers = convert([*map(int, strings), None])
        np.testing.assert_array_equal(read_requested_dates(integers), [*expected, np.nan])


@pytest.mark.parametrize("convert", [list, pd.Categorical])
def test_requested_dates_may_be_objects_or_quarters(convert):
    quarters = TIMES.to_period("Q")
    starts = quarters.to_timestamp()
    for values in (
        starts,
        starts.date,
        quarters,
        quarters.astype(str),
        quarters.strftime("Q%q %Y"),
    ):
        np.testing.assert_array_equal(read_requested_dates(convert(values)), to_seconds(starts))


@pytest.mark.parametrize(
    "values",
    [
        *(AMOUNTS, WORDS, range(200), range(1990, 2020), range(202001, 202014), [True, False]),
        *(range(20200201, 20200231), range(1_700_010_100, 1_700_010_120), ["1.2.3", "1.2.4"]),
        *(TIMES - TIMES[0], [[1], [2]], pd.Categorical(WORDS), ["2020Q1", "2020Q2", "2020Q5"]),
    ],
)
def test_requested_dates_refuse_other_values(values):
    with pytest.raises(ValueError, match=r"'x'.*is not a date"):
        read_requested_dates(values)


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y-%m-%d %H:%M:%S CST", "%d/%m/%Y %I:%M %p IST", "%a %b %d %H:%M:%S BST %Y"),
        *("%Y. %m. %d.", "%Y년 %m월 %d일", "%d.%m.%Y.", "%d.%m.%Y %H.%M", "%d.%m.%Y. %H.%M.%S"),
        *("%Y%m%dT%H%M%S", "%Y%m%dT%H%M", "%Y%m%d_%H%M%S", "%H:%M %d/%m/%Y", "%I:%M %p, %b %d, %Y"),
    ],
)
def test_regional_and_compact_dates_give_the_local_time(date_format, tmp_path):
    strings = TIMES.strftime(date_format)
    frame = make_frame(strings)
    schema = round_trip(infer_schema(frame), tmp_path)
    expected = to_seconds([datetime.datetime.strptime(string, date_format) for string in strings])
    np.testing.assert_array_equal(schema.read_times(frame, 0), expected)
    assert schema.read_times(frame[3:4], 0) == expected[3]


def test_ambiguous_zone_name_is_resolved_by_its_pair_or_must_stay_the_same():
    times = TIMES.tz_localize("UTC").tz_convert("America/Chicago")
    frame = make_frame(times.strftime("%Y-%m-%d %H:%M %Z"))
    np.testing.assert_array_equal(read_values(frame), to_seconds(TIMES))
    schema = infer_schema(make_frame(TIMES.strftime("%Y-%m-%d %H:%M CST")))
    with pytest.raises(ValueError, match="column 'x'"):
        schema.read(make_frame(["2020-01-01 10:00 IST"]))


def test_dates_that_cannot_be_parsed_are_reported():
    with pytest.warns(UserWarning, match="Column 'x'.*resemble dates"):
        infer_schema(make_frame(TIMES.strftime("%d de enero de %Y"), y=AMOUNTS))


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    "pattern",
    [
        *("SEK {:.2f}", "RM{:.2f}", "R {:.2f}", "Rs. {:,.2f}", "{:.2f} kr.", "{:.2f} руб."),
        *("${:,.2f} USD", "{:.2f} sq ft", "{:09.2f}", "{:.2f} €/m²", "Total: {:.2f}"),
    ],
)
def test_amounts_with_a_shared_prefix_and_suffix_give_the_exact_value(pattern, from_file):
    frame = make_frame(list(map(pattern.format, AMOUNTS)), from_file)
    np.testing.assert_array_equal(read_values(frame), AMOUNTS)


@pytest.mark.parametrize(
    ("strings", "expected"),
    [
        (["$12.5K", "$950", "$1.2M"], [12_500, 950, 1_200_000]),
        (["12.5K", "950", "1.2M", "3K"] + [f"{n}K" for n in range(9)], [12_500, 950, 1_200_000]),
        (["$12.5K", "$3K"], [12_500, 3000]),
        (["850 sq ft", "900 sq ft"], [850, 900]),
        (["SEK 850", "SEK 900"], [850, 900]),
        (["$77,813", "$1,200"], [77_813, 1200]),
        (["950", *(f"{n},813" for n in range(1, 20))], [950, 1813]),
        (["950 €", "1.813 €", "5 €", "7 €", *(f"{n}.100 €" for n in range(1, 20))], [950, 1813]),
    ],
)
def test_factors_and_whole_amounts(strings, expected):
    assert read_values(make_frame(strings))[: len(expected)].tolist() == expected


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"Order no. {index}" for index in range(200)], "identifier"),
        ([f"ID-{index:05}" for index in range(200)], "identifier"),
        ([f"user{index}@example.com" for index in range(200)], "identifier"),
        ([f"Store {index % 40}" for index in range(200)], "category"),
        ([*(f"{250 + index % 150}.1" for index in range(199)), "V20.6"], "category"),
        ([*(f"{250 + index}.1" for index in range(199)), "V20.6"], "category"),
        ([f"{index % 50:03}.{index % 25}" for index in range(200)], "category"),
        ([f"{10 + index % 3}.11.{10 + index % 10}" for index in range(200)], "category"),
    ],
)
def test_labeled_numbers_and_codes_are_not_quantities(values, kind, from_file):
    assert infer_schema(make_frame(values, from_file, y=range(200))).kinds[0] == kind


@pytest.mark.parametrize(
    "values",
    [
        [f"{index},813" for index in range(1, 30)],
        [f"{month:02}/02/2024" for month in range(1, 13)],
        [*map("{:.2f}".format, AMOUNTS), "1..2", "x y", "3-4"],
    ],
)
def test_refusal_suggests_column_kinds_that_work(values):
    with pytest.raises(ValueError, match=r"column_kinds=\{'x': 'category'\}"):
        infer_schema(make_frame(values))
    assert infer_schema(make_frame(values), ColumnOptions({"x": "category"})).kinds[0] == "category"


def test_strip_units_reads_a_shared_factor_as_a_unit():
    schema = infer_schema(make_frame(AMOUNTS)).with_parse_options(ParseOptions(strip_units=True))
    assert schema.read_times(make_frame(["$12.5K"]), 0) == 12.5
    with pytest.raises(ValueError, match=r"'x': '\$950'"):
        schema.read(make_frame(["$12.5K", "$950"]))


def test_stored_decimal_mark_does_not_depend_on_the_batch():
    schema = infer_schema(make_frame([f"{amount:,.2f}" for amount in AMOUNTS]))
    assert schema.read_times(make_frame(["1,234"]), 0) == 1234
    with pytest.raises(ValueError, match="column 'x': '12,5'"):
        schema.read(make_frame(["1,234", "12,5"]))


@pytest.mark.parametrize("strip_units", [False, True])
def test_percentages_and_fractions_are_not_confused(strip_units, tmp_path):
    fractions = np.arange(1, 200) / 200
    frames = make_frame([f"{value:.1%}" for value in fractions]), make_frame(fractions)
    options = ColumnOptions(parsing=ParseOptions(strip_units=strip_units))
    for fitted, predicted in (frames, frames[::-1]):
        schema = round_trip(infer_schema(fitted, options), tmp_path)
        with pytest.raises(ValueError, match="olumn 'x'"):
            schema.read(predicted)
    numbers = infer_schema(frames[0], options).read(make_frame(["45.5%", "0", None])).numbers
    np.testing.assert_array_equal(numbers.ravel(), [45.5, 0, np.nan])


def test_strip_units_matches_percentages_to_percentage_points():
    frames = make_frame(["45.5%", "60%"]), make_frame([45.5, 60])
    options = ColumnOptions(parsing=ParseOptions(strip_units=True))
    for fitted, predicted in (frames, frames[::-1]):
        assert infer_schema(fitted, options).read(predicted).numbers.ravel().tolist() == [45.5, 60]
