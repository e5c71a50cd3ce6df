"""Fetches an NZB's articles and decodes them with sabctools, SABnzbd's own yEnc decoder.

Usage: decode_with_sabctools.py HOST:PORT NZB. Prints the file's size and SHA-256.
"""

import hashlib
import socket
import sys
from xml.etree import ElementTree

import sabctools


def ask(server: socket.socket, decoder: sabctools.Decoder, command: str | None) -> sabctools.NNTPResponse:
    if command:
        server.sendall(f"{command}\r\n".encode())
    while not decoder:
        size = server.recv_into(decoder)
        assert size, "the server hung up"
        decoder.process(size)
    return next(decoder)


def main(address: str, nzb: str) -> None:
    host, port = address.rsplit(":", 1)
    server = socket.create_connection((host, int(port)), timeout=30)
    decoder = sabctools.Decoder(256 << 10)
    for command, code in [(None, 201), ("AUTHINFO USER bench", 381), ("AUTHINFO PASS bench", 281)]:
        assert ask(server, decoder, command).status_code == code

    payload = bytearray()
    for number, segment in enumerate(ElementTree.parse(nzb).iterfind(".//{*}segment")):
        article = ask(server, decoder, f"{['BODY', 'ARTICLE'][number % 2]} <{segment.text}>")
        assert article.data is not None and article.crc is not None, "sabctools rejects the CRC"
        assert article.crc == article.crc_expected
        assert article.part_begin == len(payload)
        assert article.part_size == article.end_size == len(article.data)
        payload += article.data
    assert len(payload) == article.file_size
    print(len(payload), hashlib.sha256(payload).hexdigest())


main(*sys.argv[1:])
