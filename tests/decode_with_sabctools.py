"""Fetches an NZB's articles and decodes them with sabctools, SABnzbd's own yEnc decoder.

Usage: decode_with_sabctools.py HOST:PORT NZB FOLDER. A missing article leaves a hole in its file.
"""

import os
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


def main(address: str, nzb: str, folder: str) -> None:
    host, port = address.rsplit(":", 1)
    server = socket.create_connection((host, int(port)), timeout=30)
    decoder = sabctools.Decoder(256 << 10)
    for command, code in [(None, 201), ("AUTHINFO USER bench", 381), ("AUTHINFO PASS bench", 281)]:
        assert ask(server, decoder, command).status_code == code

    os.makedirs(folder)
    for number, segment in enumerate(ElementTree.parse(nzb).iterfind(".//{*}segment")):
        article = ask(server, decoder, f"{['BODY', 'ARTICLE'][number % 2]} <{segment.text}>")
        if article.status_code == 430:
            continue
        assert article.file_name and article.data is not None
        assert article.crc is not None and article.crc == article.crc_expected, "sabctools rejects the CRC"
        assert article.part_size == article.end_size == len(article.data)
        file = os.open(os.path.join(folder, article.file_name), os.O_WRONLY | os.O_CREAT, 0o644)
        os.ftruncate(file, article.file_size)
        os.pwrite(file, article.data, article.part_begin)
        os.close(file)


main(*sys.argv[1:])
