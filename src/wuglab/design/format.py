"""The tables and keys of a study file. The docstrings become the JSON Schema's descriptions."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StrictBool

from wuglab import limits
from wuglab.data.section import Section
from wuglab.design.procedure import Procedure
from wuglab.design.values import (
    Count,
    Name,
    Names,
    Number,
    Numbers,
    Point,
    Region,
    Selection,
    Share,
    Texts,
    as_list,
)
from wuglab.stimuli.kinds import AnyStimulus

VERSION = 2


class Levels(Section):
    """A discrete feature. Levels that are numbers count as those numbers."""

    levels: Annotated[list[Name], Field(min_length=2)]
    """The values of a discrete feature."""


class Component(Section):
    """One Gaussian of a mixture."""

    mean: Numbers
    """One number, or one for each feature."""
    sd: Numbers | None = None
    """One standard deviation, or one for each feature."""
    covariance: list[list[Number]] | None = None
    """In place of sd."""
    weight: Annotated[Number, Field(gt=0)] = 1
    """Its share, relative to the others. Give one for all components, or for none."""
    category: Name | None = None
    """The category of this component's items."""


class Source(Section):
    """Where items come from."""

    values: Annotated[list[Point], Field(min_length=1)] | None = None
    """The items themselves."""
    grid: Region | None = None
    """Even steps over [low, high], over {feature = [low, high]}, or over the whole space (true)."""
    uniform: Region | None = None
    """Uniform draws from a region, given as for grid."""
    mixture: Annotated[list[Component], Field(min_length=1)] | None = None
    """Draws from Gaussians. One that falls outside the space is drawn again."""
    table: str | None = None
    """A file beside the study, with a column for each feature and perhaps `category`."""
    where: dict[str, Names] | None = None
    """Which rows of the table, as {column = value}."""
    count: (
        Annotated[list[Count], BeforeValidator(as_list, json_schema_input_type=int | list[int])]
        | None
    ) = None
    """How many to draw, or a grid's steps along each feature."""
    balanced: StrictBool = True
    """A mixture's components get exactly their shares. If false, each item picks its own."""
    category: Names | None = None
    """The items' category: one for all, or one for each."""


class Items(Source):
    """A set of items, from exactly one of: values, grid, uniform, mixture, table."""

    draw: Literal["participant", "once"] = "participant"
    """Drawn afresh for each participant, or once for all from the study's seed."""
    repeat: Count = 1
    """How often each item comes in a block."""
    task: Literal["classify", "observe"] | None = None
    """In place of the phase's task, for these items."""
    feedback: StrictBool | None = None
    """In place of the phase's feedback, for these items."""


class Criterion(Section):
    """Ends a phase once the participant is accurate enough."""

    accuracy: Share
    """The phase ends after a block with at least this share right."""
    blocks: Count = 1
    """How many such blocks in a row."""


class Adaptive(Section):
    """A phase that picks its items as it goes."""

    goal: Literal["discriminate", "teach"]
    """To tell the models apart, or to raise accuracy over all the items."""
    trials: Annotated[Count, Field(le=limits.ADAPTIVE_TRIALS)]
    """Each is one of the phase's items, which can come any number of times."""
    models: Annotated[list[str], Field(min_length=1, max_length=20)]
    """Built-in models' SPECs: what the participant might be like."""


class Phase(Section):
    """A run of trials with one task."""

    task: Literal["classify", "observe", "one-back", "slider"] = "classify"
    """Choose a category, watch labeled items, spot repeats, or set a feature."""
    items: (
        Annotated[
            list[Items],
            Field(min_length=1),
            BeforeValidator(as_list, json_schema_input_type=Items | list[Items]),
        ]
        | None
    ) = None
    """One set of items, or a list of sets."""
    feedback: StrictBool | Share = False
    """Whether the right answer follows a response: true, false, or on this share of trials."""
    order: Literal["shuffled", "fixed", "ascending", "descending", "converging"] = "shuffled"
    """Of the items in each block. A converging one starts with the item furthest from towards."""
    same_order: StrictBool = False
    """Everyone gets the same shuffle, repeats and feedback trials, from the study's seed."""
    arrange: Literal["interleaved", "blocked"] = "interleaved"
    """Whether the sets of items are mixed, or come one after another."""
    feature: str | None = None
    """The feature that an order or a slider runs along. By default the first."""
    towards: Number | None = None
    """Where a converging order ends. By default the true boundary."""
    blocks: Count = 1
    """Passes through the same items, each ordered afresh. With a criterion, the most."""
    criterion: Criterion | None = None
    """Ends the phase early, once the participant is accurate enough."""
    repeats: Share | None = None
    """One-back: the share of trials that repeat the one before."""
    deadline_ms: Annotated[Number, Field(gt=0)] | None = None
    """A response that takes longer is left empty."""
    judge: Literal["boundary", "typical", "remembered"] | None = None
    """What a slider asks for."""
    categories: Names | None = None
    """Those that a slider asks about: two for a boundary. By default all."""
    adaptive: Adaptive | None = None
    """Picks each item in the light of the participant's responses so far."""
    instructions: Texts = []  # noqa: RUF012
    """Pages of Markdown that people read before this phase."""
    practice: StrictBool = False
    """Only people do it. Models and analyses never see it."""


class Cards(Source):
    """A set of cards, from exactly one of: values, grid, uniform, mixture, table."""

    names: Names | None = None
    """One for each card. By default a table's `item` column, or else the set's name and a count."""


class Highlight(Section):
    """Which cards light up together. Give exactly one of: radius, neighbors, edges."""

    radius: Annotated[Numbers, Field(min_length=1)] | None = None
    """Cards at most this far apart: one length, or one for each feature."""
    neighbors: Count | None = None
    """Each card and this many nearest, with each feature scaled by its range."""
    edges: list[Annotated[list[Name], Field(min_length=2, max_length=2)]] | None = None
    """Pairs of cards, by name."""
    shuffled: StrictBool = False
    """The unpinned cards swap places in the graph at random, once for everyone."""


class BoardKeys(Section):
    """Cards that are all in view at once, to be sorted."""

    cards: Annotated[Names, Field(min_length=1)] | None = None
    """The sets of cards on it. By default all."""
    bins: Literal["fixed", "free"] = "fixed"
    """One bin for each category, or as many piles as the sorter likes."""
    pinned: dict[str, Name] | Names = []  # noqa: RUF012
    """Sets or cards that show their category, or {set or card = the category that it shows}."""
    highlight: Highlight | Literal[False] = False
    """Which cards light up together."""
    policy: Literal["alone", "together", "co-training"] = "alone"
    """One person; a pair at one screen; or a pair who each see one view and swap labels."""
    views: Annotated[list[Names], Field(min_length=1, max_length=2)] | None = None
    """The features that a sorter sees: one list, or two under co-training."""
    speed: Count = 1
    """Co-training: the cards that each partner places in a round."""
    ranges: Literal["study", "cards"] = "study"
    """Whether a model takes each feature's range from the study, or from this board's cards."""


class Condition(Section):
    """What differs for one group of participants. A key replaces the study's own, items whole."""

    participants: Count | None = None
    """In place of the study's target."""
    sequence: Annotated[list[str], Field(min_length=1)] | None = None
    """The phases that it has, in order. By default all, in the file's order."""
    phases: dict[str, Phase] = {}  # noqa: RUF012
    """Keys that differ from the study's phase of that name."""
    board: BoardKeys | None = None
    """Keys that differ from the study's board."""
    stimulus: AnyStimulus | None = None
    """In place of the study's."""
    procedure: Procedure | None = None
    """Keys that differ from the study's procedure."""


class Truth(Section):
    """The category of any item that does not name its own. Give boundary or centres."""

    boundary: Numbers | None = None
    """Cuts along one feature. The categories follow in order, and a cut belongs to the lower."""
    feature: str | None = None
    """The feature that the boundary cuts. By default the first."""
    centres: dict[str, Point] | None = None
    """An item belongs to the nearest centre, with each feature scaled by its range."""


TrialKind = Literal[
    "boundaries", "disagreement", "sliders", "items", "agreement", "learning-curves"
]
BoardKind = Literal[
    "votes", "attribution", "highlighting", "patterns", "first-picks", "consensus", "strategies"
]


class Analysis(Section):
    """Something that analyze does."""

    kind: Literal[TrialKind, BoardKind]
    """Those before votes are for trials, and the rest for boards."""
    phases: Names | None = None
    """By default, all that suit this kind."""
    conditions: Names | None = None
    """By default all. A disagreement takes two."""
    feature: str | None = None
    """The feature that boundaries and disagreements lie along."""
    at: Numbers | None = None
    """Items at which to count who chooses which category. A disagreement tests one."""
    models: Annotated[list[str], Field(min_length=1)] | dict[str, str] | None = None
    """Built-in models' SPECs, perhaps by name. Learning curves use the one that agrees best."""
    last: Count | None = None
    """Use only each participant's last so many trials. Models learn nothing from them."""
    threshold: Annotated[Number, Field(ge=-1, le=1)] | None = None
    """A sort is "other" unless it is more like a model (0.75) or a strategy (none) than this."""
    clusters: Annotated[dict[str, Selection], Field(min_length=1)] | None = None
    """Patterns: groups of cards, each of which goes to the bin that has most of it."""
    patterns: Annotated[dict[str, Names], Field(min_length=1)] | None = None
    """Patterns: each is a category for every cluster, in the clusters' order."""
    sorts: Annotated[dict[str, list[Selection]], Field(min_length=1)] | None = None
    """Strategies: each canonical sort, as its piles."""
    tests: dict[str, Annotated[list[Names], Field(min_length=2)]] | None = None
    """Chi-square tests by name, each between groups of conditions. By default, one between all."""
