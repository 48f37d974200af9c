"""The Compare step: two conditions of a study, by the domains' shares and by each domain's genes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import colours_of
from napari_strata.gui.controls.basic import FIGURES, Choice, button, label, save_path
from napari_strata.gui.controls.layout import Column, Views, row
from napari_strata.gui.controls.table import Table, swatch
from napari_strata.gui.steps.compare.volcano import VolcanoPlot
from napari_strata.gui.steps.parts.chart import Chart
from napari_strata.gui.steps.step import Step
from napari_strata.report.figure import save_figure
from napari_strata.report.look import genes_among
from napari_strata.report.study_charts import volcano_of
from napari_strata.study.compare import SIGNIFICANT, ConditionComparison, comparison_of
from napari_strata.study.replicates import controls_last, donor_column

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

BARS, SHARES, VOLCANO, GENES = "Shares by section", "Shares by condition", "Volcano plot", "Table of genes"
NO_STUDY = "Comparing needs a study: drop several sections on the window together, or open a sample sheet."
NO_CONDITIONS = "Type each section's condition into the table of the Section step."
NO_DOMAINS = "Find the domains first; they are found in all the sections together."
FOLD = ("log₂ fold", "The first condition over the second.")
SHARE_COLUMNS = {
    "domain": ("Domain", "A label of the active labelling."),
    "first_share": ("First", "Its mean share in the replicates of the first condition."),
    "second_share": ("Second", "Its mean share in those of the second."),
    "log2_fold": FOLD,
    "p_adjusted": ("Adjusted p", "Student's t between the replicates, corrected for the number of domains."),
}
GENE_COLUMNS = {
    "gene": ("Gene", "Select it to see it in every section."),
    "mean": ("Counts", "In this domain of one replicate, on average."),
    "log2_fold": FOLD,
    "p_adjusted": ("Adjusted p", "DESeq2's test between the replicates, corrected for the number of genes."),
}


class CompareDock(Step):
    def __init__(self, napari_viewer: ViewerModel, is_alone: bool = True) -> None:
        super().__init__(
            napari_viewer, "Compare conditions", "Test each domain's share and genes between them.", is_alone=is_alone
        )
        self.result: ConditionComparison | None = None
        self._sections = pd.DataFrame()
        self.condition = Choice("condition", "The column of the sections' table that has the conditions.")
        self.unit = Choice("unit", "What counts as a replicate. One donor's sections are summed.")
        self.first = Choice("first", "The condition of interest.")
        self.second = Choice("second", "The condition to compare it with, such as the control.")
        self.domain = Choice("compared_domain", "The domain whose genes are shown, with how many of them differ.")
        self.summary = label("comparison")
        self.bars = Chart(self, "shares", "Each domain's share of each section.")
        self.shares = Table("composition_tests", "Each domain's share in the two conditions.", SHARE_COLUMNS)
        self.volcano = VolcanoPlot()
        self.genes = Table("condition_genes", "The domain's genes. Select one to see it.", GENE_COLUMNS)
        for table in (self.shares, self.genes):
            table.placeholder = "Press Compare conditions."
        self.views = Views(
            "compare_view",
            "What to show.",
            {BARS: self.bars, SHARES: self.shares, VOLCANO: self.volcano, GENES: self.genes},
        )
        self._save = button("Save…", "save_comparison", "Save the chart as a picture, or the table as CSV.", self._keep)
        self._study = Column(
            row(self.first, "against", self.second),
            row("In", self.condition, "Replicate", self.unit),
            row(self.views.choice, self.domain, self._save, stretching=(0, 1)),
            self.views,
            stretching=self.views,
        )
        self.condition.activated.connect(lambda _: self._offer_sides())
        self.domain.activated.connect(lambda _: self._show_genes())
        self.views.choice.currentIndexChanged.connect(lambda _: self._show_genes())
        for control in (self.volcano, self.genes):
            control.picked.connect(self.show_gene)
        self.finish_building(self._study, self.summary, stretching=self._study)

    def run(self) -> None:
        if lack := self._lack():
            self.say(lack, error=True)
            return
        condition, first, second, unit = (
            each.currentText() for each in (self.condition, self.first, self.second, self.unit)
        )
        key = self.active_key()

        def done(result: ConditionComparison) -> None:
            self._show(result)
            self.views.turn_to(VOLCANO if len(result.genes) else SHARES)

        self.edit(lambda data: strata.compare_conditions(data, condition, first, second, unit=unit, key=key), done)

    def refresh(self, data: AnnData) -> None:
        section = self.section
        assert section is not None
        if not section.scene.frames:
            return
        self.labels_key()

        def work() -> tuple[pd.DataFrame, str | None, ConditionComparison | None]:
            draft = section.draft().data
            return strata.section_table(draft).drop(columns="spots"), donor_column(draft), comparison_of(draft)

        self.launch(work, lambda found: self._offer(*found), name="study")
        super().refresh(data)

    def forget(self) -> None:
        super().forget()
        self._sections = pd.DataFrame()
        self._study.hide()
        self.bars.draw(None)
        self._show(None)

    def on_shown(self) -> None:
        super().on_shown()
        genes = genes_among(self.section.display.colourings) if self.section else []
        self.volcano.mark(genes[-1].name if genes else "")

    def _lack(self) -> str:
        if self.section is None or not self.section.scene.frames:
            return NO_STUDY
        if not self.active_key():
            return NO_DOMAINS
        return "" if self.first.count() > 1 else NO_CONDITIONS

    def _offer(self, sections: pd.DataFrame, donor: str | None, result: ConditionComparison | None) -> None:
        """Without conditions, one section can still be set against another."""
        assert self.section is not None
        result = result if result and result.key == self.section.labelling.key else None
        columns = [name for name in sections if sections[name].nunique() > 1]
        usual = slots.column_called(sections[columns], [slots.CONDITION])
        is_new = list(sections) != list(self._sections)
        self._sections = sections
        self.condition.offer([*columns, slots.SECTION], (result.condition if result else usual) if is_new else None)
        self.unit.offer([slots.SECTION, *columns], (result.unit if result else donor) if is_new else None)
        self._offer_sides(result if is_new else None)
        self._study.setVisible(bool(self.active_key()))
        self._show(result)

    def _offer_sides(self, like: ConditionComparison | None = None) -> None:
        section, condition, key = self.section, self.condition.currentText(), self.active_key()
        values = self._sections.index if condition == slots.SECTION else self._sections[condition].dropna()
        names = controls_last(list(map(str, pd.unique(values))))
        if names != self.first.options:
            self.first.offer(names, like.first if like else names[0])
            self.second.offer(names, like.second if like else names[-1])
        if section is not None and key:
            grouping = slots.CONDITION if condition == slots.SECTION else condition
            self.bars.draw(lambda: strata.plot_shares(section.draft().data, key, condition=grouping))

    def _show(self, result: ConditionComparison | None) -> None:
        is_new, self.result = result is None or self.result is None or result.genes is not self.result.genes, result
        has_conditions = self.condition.currentText() != slots.SECTION
        self.summary.setText(result.summary if result else self._lack() or ("" if has_conditions else NO_CONDITIONS))
        if not is_new:
            return
        self.shares.show_frame(result.composition if result else pd.DataFrame())
        self._domains: list[str] = []
        if result is not None and self.section is not None:
            colours = colours_of(self.section.data, self.active_key() or "")
            self.shares.icons = {name: swatch(colour) for name, colour in colours.items()}
            hits = (result.genes["p_adjusted"] < SIGNIFICANT).groupby(result.genes["domain"], observed=True).sum()
            self._domains = list(hits.index)
            self.domain.offer([f"{'Domain ' * name.isdigit()}{name} ({n:,})" for name, n in hits.items()])
            self.domain.setCurrentIndex(int(hits.argmax()) if len(hits) else -1)
        self._show_genes()

    def _chosen_domain(self) -> str | None:
        return self._domains[self.domain.currentIndex()] if self._domains else None

    def _show_genes(self) -> None:
        result, domain, view = self.result, self._chosen_domain(), self.views.current
        self.domain.setVisible(domain is not None and view in (VOLCANO, GENES))
        self._save.setEnabled(view == BARS or (result is not None and (view == SHARES or domain is not None)))
        self.volcano.show_volcano(volcano_of(result, domain) if result and domain else None)
        self.genes.show_frame(
            result.genes[result.genes["domain"] == domain].set_index("gene") if result else pd.DataFrame()
        )
        self.on_shown()

    def _keep(self) -> None:
        result, domain, view = self.result, self._chosen_domain(), self.views.current
        if view == BARS:
            self.bars.save_button.click()
        elif result is not None and view == VOLCANO:
            if path := save_path(self, "volcano.png", FIGURES):
                self.launch(
                    lambda: save_figure(strata.plot_volcano(result, domain), path), lambda _: self.say_written(path)
                )
        elif result is not None:
            self.export(
                *((result.composition, "shares") if view == SHARES else (result.genes.set_index("domain"), "genes"))
            )
