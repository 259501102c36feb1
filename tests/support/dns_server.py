"""A name server for TXT records, to give to `create_datagram_endpoint`."""

import asyncio

import dns.asyncresolver
import dns.message
import dns.rcode
import dns.rrset


class Zone(asyncio.DatagramProtocol):
    """Answers TXT queries from `records`. A name whose value is None is a server failure."""

    def __init__(self, records):
        self.records = records

    def connection_made(self, transport):
        self.transport = transport
        self.resolver = dns.asyncresolver.Resolver(configure=False)
        self.resolver.port = transport.get_extra_info("sockname")[1]
        self.resolver.nameservers = ["127.0.0.1"]

    def datagram_received(self, data, peer):
        query = dns.message.from_wire(data)
        name = query.question[0].name
        response = dns.message.make_response(query)
        if texts := self.records.get(name.to_text(omit_final_dot=True), []):
            split = [f'"{text[:255]}" "{text[255:]}"' for text in texts]
            response.answer.append(dns.rrset.from_text_list(name, 60, "IN", "TXT", split))
        else:
            response.set_rcode(dns.rcode.SERVFAIL if texts is None else dns.rcode.NXDOMAIN)
        self.transport.sendto(response.to_wire(max_size=4096), peer)
