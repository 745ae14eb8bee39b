"""Presents a `Packet`, the buffer of a kernel's parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.model.launch.packet import Packet
from workbench.model.launch.packet_fields import fields
from workbench.presenters.presenter import Presenter, register
from workbench.views.charts.chart import Plots
from workbench.views.charts.packet import byte_map

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.part import Part


@register(Packet)
class PacketPresenter(Presenter[Packet]):
    kind = "packet"

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        packet = self.subject
        rows = [(p.name, p.type.name, p.offset, p.size, p.half) for p in packet.signature.layout]
        frame = pd.DataFrame(rows, columns=["name", "type", "offset", "size", "half"])
        # As objects, so that a 64-bit address beside a float is not rounded.
        frame.insert(4, "value", pd.Series([f.value(packet) for f in fields(packet)], dtype=object))
        return frame

    def plots(self) -> Plots:
        return {"packet": lambda: [byte_map(self.subject)]}

    def panel(self) -> Part:
        from workbench.widgets.panels.plain import Titled
        from workbench.widgets.sections.packet import PacketView

        return Titled(PacketView(self.subject, set()), "Packet")
