"""--set, and the help that lists a script's options."""

import pytest
from support import script, tool, tool_json

DEFAULTS = {"big": 7, "small": -1, "enabled": False, "speed": 0, "word": "none", "ports": [80, 443, 0]}


def values(*settings, scripts=1):
    options = [word for setting in settings for word in ("--set", setting)]
    result = tool_json("run", *[script("settings")] * scripts, *options, "--", "true")
    return result.fields("values")


def test_defaults():
    assert values() == [DEFAULTS]


@pytest.mark.host_and_guest("arm64")
def test_every_kind_of_value_reaches_the_kernel():
    assert values(
        "big=0xffffffffffffffff", "small=-128", "enabled=yes", "speed=SPEED_FAST", "word=a=é b",
        "ports=0b11, 0o17,010",
    ) == [
        {"big": 2**64 - 1, "small": -128, "enabled": True, "speed": 5, "word": "a=é b", "ports": [3, 15, 8]}
    ]


def test_the_last_setting_wins_and_nothing_of_the_default_stays():
    assert values("big=1", "big=2", "word=x", "ports=9") == [
        DEFAULTS | {"big": 2, "word": "x", "ports": [9, 0, 0]}
    ]


def test_a_setting_goes_to_every_script_that_has_it():
    assert [fields["big"] for fields in values("big=3", scripts=2)] == [3, 3]
    tool("run", script("unlicensed"), script("settings"), "--set", "big=3", "--help")


@pytest.mark.parametrize(
    "setting, words",
    [
        ("bgi=1", "did you mean big"),
        ("big", "NAME=VALUE"),
        ("big=", "not an integer"),
        ("big=1.5", "not an integer"),
        ("big=-1", "0 to 18446744073709551615"),
        ("big=18446744073709551616", "out of range"),
        ("small=128", "-128 to 127"),
        ("enabled=2", "neither true nor false"),
        ("speed=SPEED_FSAT", "did you mean SPEED_FAST"),
        ("word=12345678", "room for 7"),
        ("ports=1,2,3,4", "room for 3"),
        ("ports=1,65536", "0 to 65535"),
        ("not_an_option=2", "const volatile"),
        ("btl_abi_version=2", "no option"),
    ],
)
def test_a_bad_setting_is_refused(setting, words):
    assert words in tool("run", script("settings"), "--set", setting, "--", "true", status=2).stderr


def test_help_lists_the_options():
    lines = tool("run", script("settings"), "--help").lines
    assert sorted(" ".join(line.split()) for line in lines if "--set " in line and "NAME" not in line) == [
        "--set big=7 u64",
        "--set enabled=false bool",
        "--set ports=80,443 u16[3]",
        "--set small=-1 s8",
        "--set speed=SPEED_SLOW speed: SPEED_SLOW, SPEED_FAST",
        '--set word="none" char[8]',
    ]
