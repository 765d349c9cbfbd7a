"""Built-in domains that tests share, since each is compiled and tabulated on its first use."""

from functools import cache

from domains.builtin import BUILTIN


@cache
def builtin(name, **options):
    return BUILTIN[name](**options)
