import shutil

import pytest

from tests.support import Site
from warehouse.ledger import chain
from warehouse.ledger.anchor import note_head
from warehouse.storage.public_file import stamp


def _copy(source, folder):
    """A site in the state of `source`. A plain copy's public file would count as changed."""
    site = Site(shutil.copytree(source.folder, folder, symlinks=True, dirs_exist_ok=True))
    if site.public_file.exists():
        with site.opened() as warehouse:
            stamped = [stamp(site.public_file)]
            warehouse.connection.execute("UPDATE private.published SET stamp = ?", stamped)
            note_head(site.public_file, chain.hashes(warehouse.connection))
    return site


@pytest.fixture(scope="session")
def copy_site():
    return _copy


@pytest.fixture(scope="session")
def site_after(site_template, tmp_path_factory):
    """The site that some releases leave, each given by its keys. Each history is made once."""
    made = {"()": site_template}

    def after(*releases):
        if repr(releases) not in made:
            site = _copy(after(*releases[:-1]), tmp_path_factory.mktemp("history"))
            site.release(**releases[-1])
            made[repr(releases)] = site
        return made[repr(releases)]

    return after


@pytest.fixture
def start_with(site, site_after):
    """Give `site` its first releases, as copies. It is for tests of what comes after them."""
    return lambda *releases: _copy(site_after(*releases), site.folder)
