"""Which network addresses a request may reach.

A seed may be anywhere. Whatever a response refers to may be public, or in the same class of
address as that response. So nothing found on a public site leads into the user's own network.
"""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from webkeep.model.exchange import Zone

_NAT64 = ip_network("64:ff9b::/96")


@lru_cache(maxsize=4096)
def zone_of(address: str) -> Zone:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = _embedded_ipv4(ip) or ip
    if ip.is_loopback or ip.is_unspecified:
        return Zone.LOOPBACK
    if ip.is_link_local:
        return Zone.LINK_LOCAL
    site_local = isinstance(ip, IPv6Address) and ip.is_site_local
    return Zone.PUBLIC if ip.is_global and not (ip.is_multicast or site_local) else Zone.PRIVATE


def permits(reach: Zone, zone: Zone) -> bool:
    return zone is Zone.PUBLIC or reach is zone or reach is Zone.ANY


def _embedded_ipv4(ip: IPv6Address) -> IPv4Address | None:
    if ip in _NAT64 or 1 < int(ip) < 2**32:
        return IPv4Address(int(ip) & 0xFFFFFFFF)
    return ip.ipv4_mapped or ip.sixtofour
