"""A small shop for gunicorn, with faults that only some requests reach."""

import ctypes
import json
import os
import re
import socket

from flask import Flask, request

app = Flask(__name__)
images = ctypes.CDLL(os.environ["IMAGE_LIBRARY"])
EMAIL = re.compile(r"^([a-z0-9]+[._]?)+@[a-z]+\.[a-z]+$")


def validate_email(address):
    return EMAIL.match(address) is not None


def render_catalog():
    items = [{"name": f"item {n}", "price": n * 7919 % 1000} for n in range(400)]
    return json.dumps(sorted(items, key=lambda item: item["price"]))


def make_thumbnail(kind):
    return images.image_decode(kind.encode())


@app.route("/signup")
def signup():
    return {"valid": validate_email(request.args["email"])}


@app.route("/catalog")
def catalog():
    return render_catalog()


@app.route("/avatar")
def avatar():
    return {"checksum": make_thumbnail(request.args["kind"])}


def fetch_rates(port):
    with socket.create_connection(("127.0.0.1", port), timeout=5) as bank:
        return bank.recv(100)


@app.route("/checkout")
def checkout():
    try:
        return fetch_rates(int(request.args["bank"]))
    except TimeoutError:
        return "", 504
