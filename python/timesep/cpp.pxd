# distutils: language = c++
# The C++ core for Cython: `from timesep.cpp cimport ...`. The headers in timesep/include document every name.
# Nothing here needs the GIL. A caller's mistake arrives as ValueError, and a lack of memory as MemoryError.

from libc.stdint cimport int32_t, int64_t
from libcpp cimport bool
from libcpp.complex cimport complex
from libcpp.functional cimport function
from libcpp.optional cimport optional
from libcpp.span cimport span
from libcpp.string cimport string
from libcpp.vector cimport vector

ctypedef const double const_double
ctypedef const float const_float
ctypedef const int32_t const_int32_t
ctypedef const size_t const_size_t


cdef extern from "timesep/control.hpp" namespace "timesep" nogil:
    cppclass Control:
        int threads
        function[void(double) noexcept] poll


cdef extern from * nogil:
    """
    #include <chrono>
    #include <stdexcept>

    inline timesep::Control timesep_interruptible(int threads) {
      using Clock = std::chrono::steady_clock;
      return {threads, [last = Clock::now()](double) mutable {
        if (Clock::now() - last < std::chrono::milliseconds(50)) return;
        const PyGILState_STATE gil = PyGILState_Ensure();
        const int failed = PyErr_CheckSignals();
        PyGILState_Release(gil);
        if (failed != 0) throw std::runtime_error("interrupted");  // Cython passes on the Python error that is set.
        last = Clock::now();
      }};
    }
    """
    # A control that lets Ctrl-C raise KeyboardInterrupt. With 0 threads, every core is used.
    Control interruptible "timesep_interruptible"(int threads) except +


cdef extern from "timesep/parameters.hpp" namespace "timesep" nogil:
    const int32_t kNoSource, kFree

    cppclass Events:
        span[const_double] times
        span[const_double] features
        span[const_double] log_odds
        span[const_int32_t] fixed

    cppclass Source:
        double mean, std, miss, echo_lag
        vector[double] stagger, jitters
        bool known_rhythm, known_miss
        int echo_of

    cppclass Steady:
        vector[Source] sources
        bool plain

    cppclass Habits:
        double skip, pause, end

    cppclass Drifting:
        double period, spread, scale, gain, momentum, jump, birth, again, price
        Habits habits[3]
        bool rhythmic

    cppclass Mixed:
        vector[Source] sources
        vector[Drifting] classes

    cppclass Clutter:
        double rate, noise, gap, dead_time, off_time, on_time
        double bursts[4]
        double gains[11]

    enum class Kind:
        kOther, kLevel, kPosition, kSignature

    cppclass Feature:
        double origin, unit, turn, noise, least_noise, wander, outliers, recent, bandwidth, echo_shift, echo_noise
        double relative_noise
        bool telling
        int elevation
        vector[double] knots, log_density, edges, clutter, shares, cells, regression, placeholders
        Kind kind
        bool identifies()

    cppclass Echoes:
        double lag, spread, onset, share
        int arrivals

    cppclass Model "decltype(timesep::Parameters::model)":
        Model& operator=(const Steady&) except +
        Model& operator=(const Drifting&) except +
        Model& operator=(const Mixed&) except +

    # NULL if the model is of another kind.
    Steady* as_steady "std::get_if<timesep::Steady>"(Model*)
    Drifting* as_drifting "std::get_if<timesep::Drifting>"(Model*)
    Mixed* as_mixed "std::get_if<timesep::Mixed>"(Model*)

    cppclass Parameters:
        Model model
        Clutter clutter
        vector[Feature] features
        double step, echo_jitter
        Echoes echoes
        bool gated
        bool screened
        span[Source] sources()
        span[Drifting] classes()
        bool plain()

    cppclass Segment:
        size_t first
        Parameters parameters

ctypedef const Feature const_Feature
ctypedef const Parameters const_Parameters
ctypedef const Segment const_Segment


cdef extern from "timesep/separate.hpp" namespace "timesep" nogil:
    enum class Timeout:
        kIgnore, kDrop, kRestart

    cppclass Pruning:
        double margin
        size_t cap
        bool merge, look_ahead, sum, restore
        Timeout timeout

        @staticmethod
        Pruning suited_to(const Parameters&)

    cppclass Labelling:
        vector[int32_t] sources
        vector[int64_t] trains, echo_of
        vector[float] confidence

    cppclass FitOptions:
        int iterations
        double tolerance, rival
        bool hard
        optional[Pruning] pruning

    cppclass Fit:
        Parameters parameters
        Labelling labelling
        vector[double] history
        bool converged

    Labelling separate(const Events&, const Parameters&) except +
    Labelling separate(const Events&, const Parameters&, const optional[Pruning]&, const Control&) except +
    vector[Fit] fit(const Events&, span[const_Parameters] starts, const FitOptions&, const Control&) except +
    Parameters guess_drifting(span[const_double] times, double step) except +


cdef extern from "timesep/trains.hpp" namespace "timesep" nogil:
    enum class TrainKind:
        kNone, kUsual, kBuzz, kPattern, kClock

    cppclass Sought:
        double shortest, longest
        bool clocks
        bool further

    cppclass Train:
        int64_t first, last, count
        double mean, std, miss
        int32_t source
        float confidence
        TrainKind kind

    vector[Train] find_sources(const Events&, const Parameters&, const Labelling&) except +
    vector[Train] find_sources(const Events&, const Parameters&, const Labelling&, optional[size_t] sources, const Control&) except +
    vector[Train] find_sources(const Events&, const Parameters&, const Labelling&, optional[size_t] sources, const Control&, const Sought&) except +
    vector[Train] find_sources(const Events&, span[const_Segment], span[const_Feature], const Labelling&) except +
    vector[Train] find_sources(const Events&, span[const_Segment], span[const_Feature], const Labelling&, optional[size_t] sources, const Control&) except +
    vector[Train] find_sources(const Events&, span[const_Segment], span[const_Feature], const Labelling&, optional[size_t] sources, const Control&, const Sought&) except +


cdef extern from "timesep/fitted.hpp" namespace "timesep" nogil:
    cppclass Fitted:
        vector[string] names
        vector[Feature] features
        vector[Segment] segments
        vector[double] opening
        size_t n_events
        vector[Segment] segments_for(span[const_double] times) except +

    cppclass Labelled(Labelling):
        vector[int64_t] labels

    string to_text(const Fitted&) except +
    Fitted from_text(const string& text) except +
    Fitted load_fitted(const string& path) except +
    Labelled separate(const Events&, const Fitted&) except +
    Labelled separate(const Events&, const Fitted&, const Control&) except +
    Labelled separate(const Events&, const Fitted&, const Control&, const Sought&) except +


cdef extern from "timesep/windows.hpp" namespace "timesep" nogil:
    cppclass Rhythm:
        double period, excess, count

    cppclass Rhythms "std::array<timesep::Rhythm, 2>":
        Rhythm& operator[](size_t)

    cppclass Residue:
        double unassigned, doubt, echo_excess, echo_lag, echo_jitter
        Rhythm crowd, run

    cppclass Labeller:
        Labeller(const Events&, size_t features) except +
        void propose(const Parameters&, const Pruning&, size_t end) except +
        void propose(const Parameters&, const Pruning&, size_t end, const Control&) except +
        void keep(size_t end) except +
        Labelling& labelling()

    optional[Parameters] fit_gates(const Events&, Parameters start, const Control&) except +
    Rhythms find_rhythms(span[const_double] times, double step) except +
    vector[Residue] residues(span[const_double] times, const Labelling&, span[const_size_t] edges, double step, const Control&) except +


cdef extern from "timesep/stream.hpp" namespace "timesep" nogil:
    cppclass Delay "timesep::Stream::Delay":
        size_t events
        double time

    cppclass Stream:
        Stream(const Parameters&) except +
        Stream(const Fitted&) except +
        Labelled push(const Events&) except +
        Labelled push(const Events&, double now, const Control&) except +
        Labelled close() except +
        Labelled close(const Control&) except +
        void retune(const Parameters&) except +
        void retune(const Segment&) except +
        void retune(const Segment&, span[const_Feature]) except +
        Delay delay() except +


cdef extern from "timesep/rhythm.hpp" namespace "timesep" nogil:
    enum class Phase:
        none, fixed, restarted

    cppclass MapRow:
        double interval, width
        int64_t reach

    cppclass MapOptions:
        Phase phase
        double start, step
        size_t columns, first_level, last_level

    cppclass PairSums:
        vector[int64_t] pairs
        vector[complex[float]] values

    cppclass SequenceOptions:
        double interval, tolerance
        int most_missed

ctypedef const MapRow const_MapRow

cdef extern from "timesep/rhythm.hpp" namespace "timesep" nogil:
    PairSums sum_pairs(span[const_double] times, span[const_MapRow] rows, const MapOptions&, const Control&) except +
    vector[int64_t] find_sequence(span[const_double] times, const SequenceOptions&, const Control&) except +


cdef extern from "timesep/clicks.hpp" namespace "timesep" nogil:
    cppclass Sound:
        double fs
        int channels
        int64_t frames

    cppclass Band:
        double low, high

    cppclass DetectOptions:
        optional[Band] band
        optional[double] dead_time, threshold
        double false_alarms, max_delay
        bool whiten
        vector[int] channels

    cppclass Click:
        double time, surprise, level, duration, peak_frequency, centre_frequency, pulse_gap
        int32_t channel
        double snr, mid_frequency, length, crest

    cppclass Clicks:
        vector[Click] clicks
        vector[double] delays

    Sound sound_of(span[const_float] samples, double fs, int channels) except +
    Clicks detect_clicks(const Sound&, const DetectOptions&, const Control&) except +
