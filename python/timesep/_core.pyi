from __future__ import annotations
import collections.abc
import enum
import numpy
import numpy.typing
import typing
__all__: list[str] = ['Clutter', 'DetectOptions', 'Drifting', 'Echoes', 'Feature', 'Fit', 'Habits', 'Kind', 'Labeller', 'Labelling', 'MOST_CLASSES', 'MOST_FEATURES', 'MOST_SOURCES', 'MOST_STAGGER', 'Mixed', 'NO_CAP', 'Parameters', 'Phase', 'Pruning', 'SONG_MOST_CHANNELS', 'SONG_TILE', 'Segment', 'Spectrogram', 'Steady', 'SteadySource', 'Stream', 'Timeout', 'Voice', 'check_map_size', 'detect_clicks', 'find_rhythms', 'find_sequence', 'find_sources', 'fit', 'label_shapes', 'listen', 'longest_clip', 'residues', 'song_gram', 'song_pairs', 'sum_pairs', 'whitened_clips']
class SteadySource:
    """
    A source whose intervals are independent and normal.
    """
    fields: typing.ClassVar[list] = ['mean', 'std', 'miss', 'stagger', 'known_rhythm', 'known_miss', 'echo_of', 'jitters', 'echo_lag']
    known_miss: bool
    known_rhythm: bool
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> SteadySource:
        """
        A copy with these fields changed.
        """
    @property
    def echo_lag(self) -> float:
        ...
    @echo_lag.setter
    def echo_lag(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def echo_of(self) -> int:
        ...
    @echo_of.setter
    def echo_of(self, arg1: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
    @property
    def jitters(self) -> list[float]:
        ...
    @jitters.setter
    def jitters(self, arg1: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex]) -> None:
        ...
    @property
    def mean(self) -> float:
        ...
    @mean.setter
    def mean(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def miss(self) -> float:
        ...
    @miss.setter
    def miss(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def stagger(self) -> list[float]:
        ...
    @stagger.setter
    def stagger(self, arg1: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex]) -> None:
        ...
    @property
    def std(self) -> float:
        ...
    @std.setter
    def std(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Steady:
    """
    Sources that keep their rhythm.
    """
    fields: typing.ClassVar[list] = ['sources', 'plain']
    plain: bool
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Steady:
        """
        A copy with these fields changed.
        """
    @property
    def sources(self) -> list[SteadySource]:
        ...
    @sources.setter
    def sources(self, arg1: collections.abc.Sequence[SteadySource]) -> None:
        ...
class Habits:
    """
    What a drifting train does after an event.
    """
    fields: typing.ClassVar[list] = ['skip', 'pause', 'end']
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Habits:
        """
        A copy with these fields changed.
        """
    @property
    def end(self) -> float:
        ...
    @end.setter
    def end(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def pause(self) -> float:
        ...
    @pause.setter
    def pause(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def skip(self) -> float:
        ...
    @skip.setter
    def skip(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Drifting:
    """
    Trains that are born, wander, skip, pause and end.
    """
    fields: typing.ClassVar[list] = ['period', 'spread', 'scale', 'gain', 'momentum', 'jump', 'birth', 'again', 'habits', 'price', 'rhythmic']
    rhythmic: bool
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Drifting:
        """
        A copy with these fields changed.
        """
    @property
    def again(self) -> float:
        ...
    @again.setter
    def again(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def birth(self) -> float:
        ...
    @birth.setter
    def birth(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def gain(self) -> float:
        ...
    @gain.setter
    def gain(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def habits(self) -> typing.Annotated[list[Habits], "FixedSize(3)"]:
        ...
    @habits.setter
    def habits(self, arg1: typing.Annotated[collections.abc.Sequence[Habits], "FixedSize(3)"]) -> None:
        ...
    @property
    def jump(self) -> float:
        ...
    @jump.setter
    def jump(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def momentum(self) -> float:
        ...
    @momentum.setter
    def momentum(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def period(self) -> float:
        ...
    @period.setter
    def period(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def price(self) -> float:
        ...
    @price.setter
    def price(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def scale(self) -> float:
        ...
    @scale.setter
    def scale(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def spread(self) -> float:
        ...
    @spread.setter
    def spread(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Mixed:
    """
    Steady sources and classes of drifting train side by side.
    """
    fields: typing.ClassVar[list] = ['sources', 'classes']
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Mixed:
        """
        A copy with these fields changed.
        """
    @property
    def classes(self) -> list[Drifting]:
        ...
    @classes.setter
    def classes(self, arg1: collections.abc.Sequence[Drifting]) -> None:
        ...
    @property
    def sources(self) -> list[SteadySource]:
        ...
    @sources.setter
    def sources(self, arg1: collections.abc.Sequence[SteadySource]) -> None:
        ...
class Clutter:
    """
    Events of no source.
    """
    fields: typing.ClassVar[list] = ['rate', 'noise', 'bursts', 'gap', 'gains', 'dead_time', 'off_time', 'on_time']
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Clutter:
        """
        A copy with these fields changed.
        """
    @property
    def bursts(self) -> typing.Annotated[list[float], "FixedSize(4)"]:
        ...
    @bursts.setter
    def bursts(self, arg1: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(4)"]) -> None:
        ...
    @property
    def dead_time(self) -> float:
        ...
    @dead_time.setter
    def dead_time(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def gains(self) -> typing.Annotated[list[float], "FixedSize(11)"]:
        ...
    @gains.setter
    def gains(self, arg1: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(11)"]) -> None:
        ...
    @property
    def gap(self) -> float:
        ...
    @gap.setter
    def gap(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def noise(self) -> float:
        ...
    @noise.setter
    def noise(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def off_time(self) -> float:
        ...
    @off_time.setter
    def off_time(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def on_time(self) -> float:
        ...
    @on_time.setter
    def on_time(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def rate(self) -> float:
        ...
    @rate.setter
    def rate(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Kind(enum.Enum):
    level: typing.ClassVar[Kind]
    other: typing.ClassVar[Kind]
    position: typing.ClassVar[Kind]
    signature: typing.ClassVar[Kind]
    @classmethod
    def __new__(cls, value):
        ...
class Feature:
    """
    How one feature is spread, and how it wanders for each source.
    """
    fields: typing.ClassVar[list] = ['origin', 'unit', 'turn', 'noise', 'least_noise', 'wander', 'outliers', 'telling', 'knots', 'log_density', 'edges', 'clutter', 'kind', 'cells', 'regression', 'recent', 'bandwidth', 'echo_shift', 'echo_noise']
    kind: Kind
    telling: bool
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Feature:
        """
        A copy with these fields changed.
        """
    @property
    def bandwidth(self) -> float:
        ...
    @bandwidth.setter
    def bandwidth(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def cells(self) -> list[float]:
        ...
    @cells.setter
    def cells(self, arg1: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex]) -> None:
        ...
    @property
    def clutter(self) -> list[float]:
        ...
    @clutter.setter
    def clutter(self, arg1: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex]) -> None:
        ...
    @property
    def echo_noise(self) -> float:
        ...
    @echo_noise.setter
    def echo_noise(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def echo_shift(self) -> float:
        ...
    @echo_shift.setter
    def echo_shift(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def edges(self) -> list[float]:
        ...
    @edges.setter
    def edges(self, arg1: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex]) -> None:
        ...
    @property
    def knots(self) -> list[float]:
        ...
    @knots.setter
    def knots(self, arg1: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex]) -> None:
        ...
    @property
    def least_noise(self) -> float:
        ...
    @least_noise.setter
    def least_noise(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def log_density(self) -> list[float]:
        ...
    @log_density.setter
    def log_density(self, arg1: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex]) -> None:
        ...
    @property
    def noise(self) -> float:
        ...
    @noise.setter
    def noise(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def origin(self) -> float:
        ...
    @origin.setter
    def origin(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def outliers(self) -> float:
        ...
    @outliers.setter
    def outliers(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def recent(self) -> float:
        ...
    @recent.setter
    def recent(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def regression(self) -> list[float]:
        ...
    @regression.setter
    def regression(self, arg1: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex]) -> None:
        ...
    @property
    def turn(self) -> float:
        ...
    @turn.setter
    def turn(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def unit(self) -> float:
        ...
    @unit.setter
    def unit(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def wander(self) -> float:
        ...
    @wander.setter
    def wander(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Echoes:
    """
    How events are echoed.
    """
    fields: typing.ClassVar[list] = ['lag', 'spread', 'onset', 'share']
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Echoes:
        """
        A copy with these fields changed.
        """
    @property
    def lag(self) -> float:
        ...
    @lag.setter
    def lag(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def onset(self) -> float:
        ...
    @onset.setter
    def onset(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def share(self) -> float:
        ...
    @share.setter
    def share(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def spread(self) -> float:
        ...
    @spread.setter
    def spread(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Parameters:
    """
    All that the search needs to label events.
    """
    fields: typing.ClassVar[list] = ['model', 'clutter', 'features', 'step', 'echo_jitter', 'echoes']
    clutter: Clutter
    echoes: Echoes
    model: Steady | Drifting | Mixed
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Parameters:
        """
        A copy with these fields changed.
        """
    @property
    def echo_jitter(self) -> float:
        ...
    @echo_jitter.setter
    def echo_jitter(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
    @property
    def features(self) -> list[Feature]:
        ...
    @features.setter
    def features(self, arg1: collections.abc.Sequence[Feature]) -> None:
        ...
    @property
    def step(self) -> float:
        ...
    @step.setter
    def step(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Segment:
    """
    Parameters that hold from one event on.
    """
    fields: typing.ClassVar[list] = ['first', 'parameters']
    parameters: Parameters
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Segment:
        """
        A copy with these fields changed.
        """
    @property
    def first(self) -> int:
        ...
    @first.setter
    def first(self, arg1: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
class Timeout(enum.Enum):
    DROP: typing.ClassVar[Timeout]
    IGNORE: typing.ClassVar[Timeout]
    RESTART: typing.ClassVar[Timeout]
    @classmethod
    def __new__(cls, value):
        ...
class Pruning:
    """
    Which paths the search keeps.
    """
    fields: typing.ClassVar[list] = ['margin', 'cap', 'merge', 'look_ahead', 'sum', 'timeout', 'restore']
    look_ahead: bool
    merge: bool
    restore: bool
    sum: bool
    timeout: Timeout
    @staticmethod
    def suited_to(arg0: Parameters) -> Pruning:
        ...
    def __getstate__(self) -> dict:
        ...
    def __init__(self, **kwargs) -> None:
        ...
    def __repr__(self) -> str:
        ...
    def __setstate__(self, arg0: dict) -> None:
        ...
    def replace(self, **kwargs) -> Pruning:
        """
        A copy with these fields changed.
        """
    @property
    def cap(self) -> int:
        ...
    @cap.setter
    def cap(self, arg1: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
    @property
    def margin(self) -> float:
        ...
    @margin.setter
    def margin(self, arg1: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Labelling:
    @property
    def confidence(self) -> numpy.typing.NDArray[numpy.float32]:
        ...
    @property
    def echo_of(self) -> numpy.typing.NDArray[numpy.int64]:
        ...
    @property
    def sources(self) -> numpy.typing.NDArray[numpy.int32]:
        ...
    @property
    def trains(self) -> numpy.typing.NDArray[numpy.int64]:
        ...
class Fit:
    @property
    def converged(self) -> bool:
        ...
    @property
    def history(self) -> list[float]:
        ...
    @property
    def labelling(self) -> Labelling:
        ...
    @property
    def parameters(self) -> Parameters:
        ...
class Labeller:
    def __init__(self, times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], features: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], log_odds: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], n_features: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
    def keep(self, end: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
    def propose(self, parameters: Parameters, pruning: Pruning, end: typing.SupportsInt | typing.SupportsIndex, *, threads: typing.SupportsInt | typing.SupportsIndex, progress: collections.abc.Callable[[float], typing.Any] | None) -> None:
        ...
    @property
    def labelling(self) -> Labelling:
        ...
class Stream:
    def __init__(self, parameters: Parameters) -> None:
        ...
    def close(self) -> Labelling:
        ...
    def push(self, times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], features: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], log_odds: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], now: typing.SupportsFloat | typing.SupportsIndex) -> Labelling:
        ...
    def retune(self, segment: Segment) -> None:
        ...
    @property
    def delay(self) -> tuple[int, float]:
        ...
class Phase(enum.Enum):
    fixed: typing.ClassVar[Phase]
    none: typing.ClassVar[Phase]
    restarted: typing.ClassVar[Phase]
    @classmethod
    def __new__(cls, value):
        ...
class DetectOptions:
    def __init__(self, *, band: tuple[typing.SupportsFloat | typing.SupportsIndex, typing.SupportsFloat | typing.SupportsIndex] | None, dead_time: typing.SupportsFloat | typing.SupportsIndex | None, false_alarms: typing.SupportsFloat | typing.SupportsIndex, threshold: typing.SupportsFloat | typing.SupportsIndex | None, whiten: bool, max_delay: typing.SupportsFloat | typing.SupportsIndex, channels: collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex]) -> None:
        ...
class Voice:
    def __init__(self, *, channel: typing.SupportsInt | typing.SupportsIndex, band: tuple[typing.SupportsFloat | typing.SupportsIndex, typing.SupportsFloat | typing.SupportsIndex], pulse: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], colour: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], profile: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], centre: typing.SupportsInt | typing.SupportsIndex, begin: typing.SupportsInt | typing.SupportsIndex, end: typing.SupportsInt | typing.SupportsIndex, rate: typing.SupportsFloat | typing.SupportsIndex) -> None:
        ...
class Spectrogram:
    def __init__(self, sound: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], noise: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], *, frame: typing.SupportsInt | typing.SupportsIndex, hop: typing.SupportsInt | typing.SupportsIndex, bins: typing.SupportsInt | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex) -> None:
        ...
    def cross_spectra(self, a: typing.SupportsInt | typing.SupportsIndex, b: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.complex64]:
        ...
    def fit_lines(self, count: typing.SupportsInt | typing.SupportsIndex, *, iterations: typing.SupportsInt | typing.SupportsIndex, dirichlet: typing.SupportsFloat | typing.SupportsIndex, noise_median: typing.SupportsFloat | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex, progress: collections.abc.Callable[[float], typing.Any] | None) -> numpy.typing.NDArray[numpy.float32]:
        ...
    def fit_singers(self, presence: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], drift: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], patterns: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, kernels: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, *, iterations: typing.SupportsInt | typing.SupportsIndex, reach: typing.SupportsInt | typing.SupportsIndex, compact: bool, share: typing.SupportsFloat | typing.SupportsIndex, sharpness: typing.SupportsFloat | typing.SupportsIndex, background: typing.SupportsFloat | typing.SupportsIndex, rivalry: typing.SupportsFloat | typing.SupportsIndex, masks: bool, threads: typing.SupportsInt | typing.SupportsIndex, progress: collections.abc.Callable[[float], typing.Any] | None) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float32]]:
        ...
    def masked(self, masks: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], *, threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.float32]:
        ...
    def power(self) -> numpy.typing.NDArray[numpy.float32]:
        ...
    def weights(self) -> numpy.typing.NDArray[numpy.float32]:
        ...
    def wiener_filter(self, images: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], drift: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], *, iterations: typing.SupportsInt | typing.SupportsIndex, contrast: typing.SupportsFloat | typing.SupportsIndex, compact: bool, threads: typing.SupportsInt | typing.SupportsIndex, progress: collections.abc.Callable[[float], typing.Any] | None) -> numpy.typing.NDArray[numpy.float32]:
        ...
    @property
    def bins(self) -> int:
        ...
    @property
    def channels(self) -> int:
        ...
    @property
    def frames(self) -> int:
        ...
def check_map_size(rows: typing.SupportsFloat | typing.SupportsIndex, columns: typing.SupportsFloat | typing.SupportsIndex) -> None:
    ...
def detect_clicks(sound: typing.Any, options: DetectOptions, threads: typing.SupportsInt | typing.SupportsIndex, progress: collections.abc.Callable[[float], typing.Any] | None) -> tuple[numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64]]:
    ...
def find_rhythms(times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], step: typing.SupportsFloat | typing.SupportsIndex) -> numpy.ndarray:
    ...
def find_sequence(times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], interval: typing.SupportsFloat | typing.SupportsIndex, tolerance: typing.SupportsFloat | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.int64]:
    ...
def find_sources(times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], features: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], log_odds: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], segments: collections.abc.Sequence[Segment], described: collections.abc.Sequence[Feature], labelling: Labelling, sources: typing.SupportsInt | typing.SupportsIndex | None) -> numpy.ndarray:
    ...
def fit(times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], features: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], log_odds: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], starts: collections.abc.Sequence[Parameters], pruning: Pruning, *, iterations: typing.SupportsInt | typing.SupportsIndex, tolerance: typing.SupportsFloat | typing.SupportsIndex, hard: bool, threads: typing.SupportsInt | typing.SupportsIndex, rival: typing.SupportsFloat | typing.SupportsIndex = ...) -> list[Fit]:
    ...
def label_shapes(times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], clips: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], *, sources: collections.abc.Sequence[SteadySource], timing: bool, templates: typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None, last: bool, slack: typing.SupportsInt | typing.SupportsIndex, noise: typing.SupportsFloat | typing.SupportsIndex, detect: bool, width: typing.SupportsInt | typing.SupportsIndex, progress: collections.abc.Callable[[float], typing.Any] | None) -> tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.float32], float]:
    ...
def listen(sound: typing.Any, options: DetectOptions, voices: collections.abc.Sequence[Voice], threads: typing.SupportsInt | typing.SupportsIndex) -> list[numpy.typing.NDArray[numpy.float64]]:
    ...
def longest_clip(fs: typing.SupportsFloat | typing.SupportsIndex) -> int:
    ...
def residues(times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], labelling: Labelling, edges: collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex], step: typing.SupportsFloat | typing.SupportsIndex, *, threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.ndarray:
    ...
def song_gram(rows: typing.Annotated[numpy.typing.ArrayLike, numpy.float32], *, threads: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.float32]:
    ...
def song_pairs(channels: typing.SupportsInt | typing.SupportsIndex) -> list[tuple[int, int]]:
    ...
def sum_pairs(times: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], intervals: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], widths: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], *, reaches: typing.Annotated[numpy.typing.ArrayLike, numpy.int64] | None = None, phase: Phase, start: typing.SupportsFloat | typing.SupportsIndex = 0.0, step: typing.SupportsFloat | typing.SupportsIndex = 1.7976931348623157e+308, columns: typing.SupportsInt | typing.SupportsIndex = 1, first_level: typing.SupportsInt | typing.SupportsIndex = 1, last_level: typing.SupportsInt | typing.SupportsIndex = 18446744073709551615, threads: typing.SupportsInt | typing.SupportsIndex = 0, progress: collections.abc.Callable[[float], typing.Any] | None = None) -> tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.complex64]]:
    ...
def whitened_clips(sound: typing.Any, options: DetectOptions, channel: typing.SupportsInt | typing.SupportsIndex, starts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64], length: typing.SupportsInt | typing.SupportsIndex, threads: typing.SupportsInt | typing.SupportsIndex, progress: collections.abc.Callable[[float], typing.Any] | None = None) -> numpy.typing.NDArray[numpy.float32]:
    ...
MOST_CLASSES: int = 8
MOST_FEATURES: int = 16
MOST_SOURCES: int = 128
MOST_STAGGER: int = 32
NO_CAP: int = 18446744073709551615
SONG_MOST_CHANNELS: int = 16
SONG_TILE: int = 8
