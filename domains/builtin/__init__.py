"""The benchmark domains, written with the same API as a user's own."""

from collections.abc import Callable

from domains.builtin.building import building
from domains.builtin.craft import craft
from domains.builtin.deliveries import deliveries
from domains.builtin.hanoi import hanoi
from domains.builtin.office import office
from domains.builtin.peasants import peasants
from domains.builtin.relay import relay
from domains.builtin.rooms import ho1, ho_fuel, two_room
from domains.builtin.taxi import taxi, taxi_fuel
from domains.domain import Domain

BUILTIN: dict[str, Callable[..., Domain]] = {
    "two-room": two_room,
    "ho1": ho1,
    "ho-fuel": ho_fuel,
    "taxi": taxi,
    "taxi-fuel": taxi_fuel,
    "building": building,
    "hanoi": hanoi,
    "deliveries": deliveries,
    "office": office,
    "craft": craft,
    "peasants": peasants,
    "relay": relay,
}
