"""Hook specifications and loading. A plugin needs only `hookimpl` from here."""

import pluggy

hookimpl = pluggy.HookimplMarker("crawler")
