"""Keeps strangers' links away from the machine that fetches them and from its network."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not public, whatever this Python's `is_global` says. The last is Azure's service address on every machine.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20", "168.63.129.16/32")))
_LOCAL_ENDINGS = (".localhost", ".local", ".localdomain", ".internal", ".intranet", ".lan", ".corp", ".home.arpa")


class PrivateAddress(OSError):
    """All have one message, so that a host with several addresses still fails with this error."""

    def __init__(self, address: str) -> None:
        super().__init__("not a public address")
        self.address = address


class Guard:
    def __init__(self, allow_networks: Iterable[str]) -> None:
        self._opened = [ip_network(network) for network in allow_networks]

    def allows(self, address: str) -> bool:
        """Tell whether an IP address is public, or in a range that the recipe opens."""
        given = ip_address(address)
        real = _carried_address(given) or given
        if any(given in network or real in network for network in self._opened):
            return True
        routable = isinstance(real, IPv4Address) or real in _GLOBAL_UNICAST
        return routable and real.is_global and not real.is_multicast and not any(real in each for each in _SPECIAL)

    def require(self, address: str) -> None:
        if not self.allows(address):
            raise PrivateAddress(address)

    def open_socket(self, address_info: tuple[Any, ...]) -> socket.socket:
        """Make the socket for one connection attempt. No later DNS answer can change the address checked here."""
        family, kind, protocol, _, (address, *_) = address_info
        self.require(address)
        return socket.socket(family, kind, protocol)


def is_local_name(host: str) -> bool:
    """Tell whether a name can only mean something inside a private network."""
    return "." not in host or host.endswith(_LOCAL_ENDINGS)


def _carried_address(address: IPv4Address | IPv6Address) -> IPv4Address | None:
    """Return the IPv4 address that an IPv6 one stands for."""
    if isinstance(address, IPv4Address):
        return None
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
