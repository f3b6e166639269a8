import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from publicsuffixlist import PublicSuffixList

from oddflow.net.domains import Popularity, is_under, popularity, registered_domains

SUFFIXES = PublicSuffixList()
ENDINGS = st.sampled_from(["com", "co.uk", "github.io", "example", "s3.amazonaws.com", "xn--p1ai"])


@given(st.lists(st.text("ab1", min_size=1, max_size=3), min_size=1, max_size=4), ENDINGS)
def test_domains_are_those_of_the_public_suffix_list(labels, ending):
    name = ".".join([*labels, ending])
    assert registered_domains(pl.Series([name])).item() == SUFFIXES.privatesuffix(name)


def test_a_domain_covers_its_subdomains_and_neither_lookalikes_nor_tenants():
    names = ["a.example", "x.y.a.example", "ba.example", "a.example.evil.test", None]
    names += ["sts.amazonaws.com", "tenant.s3.amazonaws.com"]
    found = pl.select(is_under(pl.lit(pl.Series(names)), ["a.example", "amazonaws.com"]))
    assert found.to_series().to_list() == [True, True, False, False, False, True, False]


def test_popularity_is_not_lent_to_tenants_or_through_dynamic_dns():
    names = pl.Series(["www.wikipedia.org", "nobody-at-all.github.io", "x.ddns.net", "a.example"])
    levels = popularity(registered_domains(names)).to_list()
    assert levels == [Popularity.TOP, *[Popularity.UNLISTED] * 3]
