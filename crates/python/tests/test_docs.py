"""The examples in the docstrings run."""

import doctest
import importlib
import inspect
import pkgutil

import cosimd
import pytest

MODULES = [module.name for module in pkgutil.iter_modules(cosimd.__path__, "cosimd.")]


@pytest.mark.parametrize("name", ["cosimd", *MODULES])
def test_docstrings(name):
    threads = cosimd.get_num_threads()
    result = doctest.testmod(importlib.import_module(name), extraglobs={"cosimd": cosimd})
    cosimd.set_num_threads(threads)
    assert result.failed == 0


def test_every_public_name_has_an_example():
    for name in cosimd.__all__:
        assert ">>>" in inspect.getdoc(getattr(cosimd, name)), name
