"""A small shop with one fault, for docs/walkthrough.md. Its customers are in traffic.py."""

import json
import re

import traffic

EMAIL = re.compile(r"([a-z0-9]+\.?)+@[a-z]+\.[a-z]+")
PRICES = {f"item-{number}": number * 37 % 100 for number in range(200)}


def validate_email(address: str) -> bool:
    address = address.strip().lower()
    match = EMAIL.fullmatch(address)
    return match is not None


def signup(address: str) -> str:
    return "welcome" if validate_email(address) else "that is no address"


def search(text: str) -> list[str]:
    return sorted(name for name in PRICES if text in name)


def render(names: list[str]) -> str:
    return json.dumps([{"name": name, "price": PRICES[name]} for name in names])


def handle(path: str, argument: str) -> str:
    if path == "/signup":
        return signup(argument)
    return render(search(argument))


def main() -> None:
    for path, argument in traffic.requests():
        handle(path, argument)


if __name__ == "__main__":
    main()
