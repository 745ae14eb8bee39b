"""What this process remembers of its profiles: each kernel's last one, and each one's launch."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from dataclasses import replace

from workbench.model.results.profile import Profile
from workbench.runtime.launch.launch import Launch

_REMEMBERED = 32
# By the names of the device and the kernel.
_latest: OrderedDict[tuple[str, str], Profile] = OrderedDict()
_origins: weakref.WeakKeyDictionary[Profile, weakref.ref[Launch]] = weakref.WeakKeyDictionary()


def with_previous(new: Profile, launch: Launch) -> Profile:
    """Give a launch's profile the last one of its kernel's name with other code or settings."""
    if last := _latest.pop(key := (launch.device.name, new.kernel_name), None):
        same = _identity(last) == _identity(new)
        new = replace(new, previous=last.previous if same else replace(last, previous=None))
    # It is a copy, so that the user's own is listed only while they hold it.
    _latest[key] = replace(new)
    if len(_latest) > _REMEMBERED:
        _latest.popitem(last=False)
    _origins[new] = weakref.ref(launch)
    return new


def _identity(profile: Profile) -> object:
    """An edit to a header shows only in the instructions."""
    return profile.source, profile.settings, [each.text for each in profile.instructions]


def origin_of(profile: Profile) -> Launch | None:
    """Return the launch that was profiled, if it is still there."""
    reference = _origins.get(profile)
    return reference() if reference else None
