"""Judges of markup, data, pattern and text protocol formats. None follows a reference out of its input."""

import csv
import ctypes
import io
import json
import tomllib
from xml.parsers import expat

from judge import Judge, exits_cleanly


def is_well_formed_xml(data: bytes) -> bool:
    parser = expat.ParserCreate()
    # With no handler for external entities, this expands the internal ones only.
    parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_ALWAYS)
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError):  # The last two: an unsupported encoding.
        return False
    return True


def is_json(data: bytes) -> bool:
    # Python allows NaN and Infinity, which RFC 8259 does not.
    constants: list[str] = []
    try:
        json.loads(data, parse_constant=constants.append)
    except ValueError:
        return False
    return not constants


def compiles_with_pcre2(data: bytes) -> bool:
    pcre2 = ctypes.CDLL("libpcre2-8.so.0")
    pcre2.pcre2_compile_8.restype = ctypes.c_void_p
    error, offset = ctypes.c_int(), ctypes.c_size_t()
    code = pcre2.pcre2_compile_8(data, ctypes.c_size_t(len(data)), 0, ctypes.byref(error), ctypes.byref(offset), None)
    pcre2.pcre2_code_free_8(ctypes.c_void_p(code))
    return code is not None


def is_yaml(data: bytes) -> bool:
    import yaml

    try:
        # Composing resolves aliases and tag handles, but builds no objects.
        list(yaml.compose_all(data, Loader=yaml.CSafeLoader))
    except (yaml.YAMLError, UnicodeDecodeError):
        return False
    return True


def is_toml(data: bytes) -> bool:
    try:
        tomllib.loads(data.decode())
    except ValueError:
        return False
    return True


def is_html_without_parse_errors(data: bytes) -> bool:
    import html5lib

    parser = html5lib.HTMLParser()
    parser.parse(data, default_encoding="utf-8", useChardet=False)
    return not parser.errors


def is_css_without_parse_errors(data: bytes) -> bool:
    import tinycss2

    holds_rules = {"media", "supports", "layer", "container", "scope", "starting-style", "keyframes"}

    def is_clean(node: tinycss2.ast.Node) -> bool:
        if node.type == "error":
            return False
        if node.type == "declaration":
            return all(map(is_clean, node.value))
        if node.type == "function":
            return all(map(is_clean, node.arguments))
        if node.type.endswith(" block"):
            return all(map(is_clean, node.content))
        if node.type in ("at-rule", "qualified-rule"):
            nests = node.type == "at-rule" and node.lower_at_keyword in holds_rules
            parse = tinycss2.parse_rule_list if nests else tinycss2.parse_declaration_list
            return all(map(is_clean, node.prelude + parse(node.content or [])))
        return True

    rules, _encoding = tinycss2.parse_stylesheet_bytes(data)
    return all(map(is_clean, rules))


def renders_as_markdown(data: bytes) -> bool:
    return exits_cleanly(["cmark-gfm", "-e", "table", "-e", "strikethrough", "-e", "autolink", "-e", "footnotes"], data)


def is_ini(data: bytes) -> bool:
    accept_entry = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)(lambda *_entry: 1)
    return ctypes.CDLL("libinih.so.1").ini_parse_string(data, accept_entry, None) == 0


def is_csv(data: bytes) -> bool:
    lines = io.StringIO(data.decode("utf-8-sig", errors="replace"), newline="")
    try:
        list(csv.reader(lines, strict=True))
    except csv.Error:
        return False
    return True


def is_http(data: bytes) -> bool:
    """Whether the data is one or more whole requests, or one or more whole responses."""
    import h11

    is_response = data.startswith(b"HTTP/")
    while True:
        # h11 is a state machine over bytes, with no socket; a client must have asked before it reads.
        connection = h11.Connection(h11.CLIENT if is_response else h11.SERVER)
        if is_response:
            connection.send(h11.Request(method="GET", target="/", headers=[("Host", "a"), ("Upgrade", "a")]))
            connection.send(h11.EndOfMessage())
        connection.receive_data(data)
        connection.receive_data(b"")
        try:
            while not isinstance(event := connection.next_event(), h11.EndOfMessage):
                if connection.their_state is h11.SWITCHED_PROTOCOL:
                    return True
                if isinstance(event, h11.ConnectionClosed):
                    return False
        except h11.RemoteProtocolError:
            return False
        data, _closed = connection.trailing_data
        if not data:
            return True


def is_uri_reference(data: bytes) -> bool:
    uriparser = ctypes.CDLL("liburiparser.so.1")
    uri = (ctypes.c_void_p * 32)()  # More than a UriUriA needs.
    if b"\0" in data or uriparser.uriParseSingleUriA(uri, data, None) != 0:
        return False
    uriparser.uriFreeUriMembersA(uri)
    return True


JUDGES: dict[str, Judge] = {
    "css": Judge("tinycss2, no parse error", is_css_without_parse_errors, ("python3-tinycss2",)),
    "csv": Judge("Python csv, strict", is_csv),
    "html": Judge("html5lib, no parse error", is_html_without_parse_errors, ("python3-html5lib",)),
    "http": Judge("h11", is_http, ("python3-h11",)),
    "ini": Judge("inih", is_ini, ("libinih1",)),
    "json": Judge("Python json", is_json),
    "markdown": Judge("cmark-gfm (any text is valid Markdown)", renders_as_markdown, ("cmark-gfm",)),
    "regex": Judge("PCRE2", compiles_with_pcre2, ("libpcre2-8-0",)),
    "toml": Judge("Python tomllib", is_toml),
    "uri": Judge("uriparser", is_uri_reference, ("liburiparser1",)),
    "xml": Judge("Expat", is_well_formed_xml),
    "yaml": Judge("LibYAML", is_yaml, ("python3-yaml",)),
}
