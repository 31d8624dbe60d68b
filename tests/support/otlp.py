"""Decodes OTLP profiles with OpenTelemetry's own classes, and a loopback receiver that does."""

import gzip
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as service

from support.pyroscope import MAX_BYTES, MAX_STACKS, Push, Receiver

CONTENT_TYPE = {"Content-Type": "application/x-protobuf"}
TABLES = ["mapping", "location", "function", "link", "attribute", "stack"]

Attributes = dict[str, str | int]


@dataclass
class Observation:
    """One value of a sample, with all that it refers to. Frames are outermost first."""

    type: tuple[str, str]
    period: int
    time: int
    value: int
    resource: Attributes
    attributes: Attributes
    frames: list[dict[str, str | int]]
    profile_id: bytes

    @property
    def stack(self) -> tuple[str, ...]:
        return tuple(str(frame["name"]) for frame in self.frames)


class Dictionary:
    def __init__(self, tables: Any) -> None:
        self.tables, self.strings = tables, tables.string_table

    def attributes(self, pairs: Iterable[Any]) -> Attributes:
        """Of KeyValue or KeyValueAndUnit messages."""
        found: Attributes = {}
        for pair in pairs:
            key = self.strings[pair.key_strindex] or pair.key
            assert key not in found
            kind = pair.value.WhichOneof("value")
            value = getattr(pair.value, kind)
            found[key] = self.strings[value] if kind == "string_value_strindex" else value
        return found

    def attributes_of(self, entry: Any) -> Attributes:
        return self.attributes(self.tables.attribute_table[i] for i in entry.attribute_indices)

    def frame(self, index: int) -> dict[str, str | int]:
        location = self.tables.location_table[index]
        mapping = self.tables.mapping_table[location.mapping_index]
        (line,) = location.lines
        function = self.tables.function_table[line.function_index]
        frame: Attributes = {
            "name": self.strings[function.name_strindex],
            "module": self.strings[mapping.filename_strindex],
            "file": self.strings[function.filename_strindex],
            "line": line.line,
            "start_line": function.start_line,
        }
        frame |= self.attributes_of(location) | self.attributes_of(mapping)
        return {key: value for key, value in frame.items() if value}

    def observations(self, profile: Any, resource: Attributes) -> Iterator[Observation]:
        kind = profile.sample_type
        for sample in profile.samples:
            locations = self.tables.stack_table[sample.stack_index].location_indices
            for time, value in zip(sample.timestamps_unix_nano, sample.values, strict=True):
                assert 0 <= time - profile.time_unix_nano < profile.duration_nano
                yield Observation(
                    (self.strings[kind.type_strindex], self.strings[kind.unit_strindex]),
                    profile.period,
                    time,
                    value,
                    resource,
                    self.attributes_of(sample),
                    [self.frame(index) for index in reversed(locations)],
                    profile.profile_id,
                )


def decode(message: bytes) -> list[Observation]:
    """Fails on what breaks the format's rules, and on fields that it does not have."""
    request: Any = service.ExportProfilesServiceRequest.FromString(message)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size
    dictionary = Dictionary(request.dictionary)
    assert dictionary.strings[0] == "" and len(set(dictionary.strings)) == len(dictionary.strings)
    for name in TABLES:
        table = getattr(request.dictionary, f"{name}_table")
        assert len({entry.SerializeToString() for entry in table}) == len(table)
        assert all(value.ByteSize() == 0 for _, value in table[0].ListFields())
    return [
        observation
        for group in request.resource_profiles
        for scope in group.scope_profiles
        for profile in scope.profiles
        for observation in dictionary.observations(
            profile, dictionary.attributes(group.resource.attributes)
        )
    ]


def totals(observations: Iterable[Observation]) -> Counter[tuple[str, ...]]:
    found: Counter[tuple[str, ...]] = Counter()
    for each in observations:
        found[each.stack] += each.value
    return found


class OtlpReceiver(Receiver):
    """Keeps the limits of Pyroscope, to which a Collector may pass profiles on."""

    path = "/v1development/profiles"

    @staticmethod
    def parse(body: bytes, headers: dict[str, str]) -> Push:
        assert headers.items() >= (CONTENT_TYPE | {"Content-Encoding": "gzip"}).items()
        message = gzip.decompress(body)
        observations = decode(message)
        assert len(message) <= MAX_BYTES and len(observations) <= MAX_STACKS
        (profile_id,) = {each.profile_id for each in observations}
        assert len(profile_id) == 16 and any(profile_id)
        labels = {key: str(value) for key, value in observations[0].resource.items()}
        return Push(labels, message, observations[0].time, headers, len(message))

    @property
    def observations(self) -> list[Observation]:
        return [each for push in self.kept for each in decode(push.profile)]
