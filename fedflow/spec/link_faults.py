"""Why one site could not dial another. Only the code crosses a link, so each is worded for either end."""

_CARD = "If the address is wrong, correct peer_address at {listener}, and add its new card at {dialler}."

# code: (what happened, what to do)
SENTENCES: dict[str, tuple[str, str]] = {
    "unknown_name": ("the name is not known to DNS", _CARD + " If {dialler} needs a proxy, set peer_proxy there."),
    "nothing_listens": ("nothing listens there", "Check that the server of {listener} runs. " + _CARD),
    "no_answer": (
        "no answer came, or no route leads there",
        "Open the firewalls on the way, or set peer_proxy at {dialler}. If {listener} is meant to accept nothing, "
        "remove its peer_port and peer_address, and add its new card at {dialler}. " + _CARD,
    ),
    "wrong_port": ("that is not a port for peers", "A card must name peer_port, not the API's port. " + _CARD),
    "wrong_key": ("its key is not the one on its card", "Run `fedflow doctor` at {dialler} to see whose it is."),
    "wrong_site": ("another party's site answers there", _CARD),
    "unknown_key": (
        "the key of {listener} is not the one on its card",
        "If {listener} has rotated its key, compare fingerprints by another channel, then add its new card at "
        "{dialler} with `fedflow party add --replace`. If it has not, someone else answers in its name.",
    ),
    "replaced_certificate": (
        "the certificate is no fedflow site's: a proxy or firewall replaces it, or another service answers",
        "Exempt this address from TLS inspection, and let any load balancer pass TCP through. " + _CARD,
    ),
    "cut": (
        "the connection was closed during the TLS handshake",
        "Check that the server of {listener} runs, and that whatever is in front of it passes TLS 1.3 through.",
    ),
    "not_paired_back": (
        "{listener} does not accept the key of {dialler}",
        "Add the card of {dialler} at {listener} with `fedflow party add`; after a rotation, with --replace.",
    ),
    "version_gap": ("the two sites share no version of the protocol", "Upgrade fedflow at the older site."),
    "proxy_unreachable": ("the proxy cannot be reached, or is no HTTP proxy", "Correct peer_proxy at {dialler}."),
    "proxy_sign_in": (
        "the proxy wants a user and password that it accepts",
        "At {dialler}, set peer_proxy to http://USER:PASSWORD@HOST:PORT. Only basic authentication is spoken.",
    ),
    "proxy_refused": (
        "the proxy refuses the connection",
        "Have the proxy of {dialler} allow CONNECT to this address. Many allow only port 443.",
    ),
    "proxy_no_route": (
        "the proxy cannot reach that address",
        "Check that the server of {listener} runs and is open to the proxy. " + _CARD,
    ),
}


class LinkFault(ConnectionError):
    """`code` is one of SENTENCES. `detail` stays at the site that dialled."""

    def __init__(self, code: str, detail: str | None = None) -> None:
        super().__init__(code)
        self.code, self.detail = code, detail

    def cause(self, dialler: str, listener: str) -> str:
        sentence = SENTENCES[self.code][0].format(dialler=dialler, listener=listener)
        return f"{sentence} ({self.detail})" if self.detail else sentence

    def fix(self, dialler: str, listener: str) -> str:
        return SENTENCES[self.code][1].format(dialler=dialler, listener=listener)
