"""Records the profiles that ship with the library. Needs a GPU with counters.

Run: python scripts/record_profiles.py
"""

import workbench as wb
from workbench.teaching.example import PROFILES

for name, example in wb.library.items():
    profile = wb.profile(example.record())
    if not profile.measured:
        raise SystemExit(profile.why_not_measured)
    wb.save(profile, PROFILES / f"{name}.wbp.gz")
    print(f"{name}: {profile.verdict}", *profile.warnings)
