#pragma once
// The numbers of the model of paths. A gap is the typical one between events, and a moment is the time in which a
// typical source moves by its scatter, so that none of them has a unit. "Tuned" is on real groups of beaked whales
// and false killer whales, on days of sperm whale detections, and on overlaid sperm whales with simulated bearings.
#include <array>
#include <cstddef>
#include <cstdint>

namespace timesep::paths {

// Pieces. Guessed, but for the bursts, which were tuned.
inline constexpr std::size_t kFixEvents = 8;      ///< Events of a train whose median is one fix.
inline constexpr std::size_t kSignedFixes = 8;    ///< The most that a train with a signature needs.
inline constexpr float kSharedError = 0.5F;       ///< Share of their variance that they have in common.
inline constexpr double kLeastRange = 8.0;        ///< Deviations of its noise that an axis must span to tell anything,
inline constexpr double kAngleRange = 0.25;       ///< where an angle counts as spanning this much of a turn at least.
inline constexpr std::int32_t kLocal = 128;       ///< Events each way that give a local rate.
inline constexpr double kBurstPause = 2.0;        ///< Gaps between the events of a burst,
inline constexpr double kBurstLength = 24.0;      ///< and in all of it,
inline constexpr double kBurstWidth = 4.0;        ///< and deviations of noise across it.
inline constexpr std::int32_t kTrainEvents = 10;  ///< So many are a train and no burst,
inline constexpr double kBurstPace = 0.7;         ///< unless they come within this share of a gap.
inline constexpr float kBurstRhythm = 4.0F;       ///< Nats of rhythm that clutter's bursts have too.
inline constexpr std::int32_t kOpenBursts = 16;   ///< Pieces among which an event finds its burst.
inline constexpr std::int32_t kThinEvents = 6;    ///< Fewer, each a burst's length from the last, are on no path.
inline constexpr double kDiffuse = 1.0 / 80;      ///< Of an axis's range: the spread of events that are from all over.
inline constexpr double kOwnRate = 0.5;           ///< Share of its own rate that a train would add to clutter.
inline constexpr float kLeastEvidence = 1.5F;     ///< Nats for each event of a train, since the search has found it.
inline constexpr std::int32_t kPacedEvents = 4;   ///< That give a piece a pace, and make it unlikely to be clutter.
inline constexpr double kExactJitter = 0.002;     ///< Over its interval, below which any train is steady.
inline constexpr double kHop = 0.015;             ///< Share of its value by which an agile emitter's signature varies.
inline constexpr float kSteadyEvidence = 5.0F;    ///< Nats for each interval of a steady train.

// Trains in step. Guessed.
inline constexpr std::size_t kLockedEvents = 20;  ///< A train of so many events is locked to another
inline constexpr double kLockedShare = 0.85;      ///< if this share of them keep their phase in it,
inline constexpr double kLockedPhase = 0.06;      ///< to within this share of an interval.

// Swings of the array, and its own noise. Guessed.
inline constexpr std::size_t kSwingSteps = 4;     ///< A train sweeps round if it takes so many steps one way,
inline constexpr double kSwingStep = 1.5;         ///< each of so many deviations of its noise,
inline constexpr double kLeastSwing = 1.0 / 16;   ///< and this share of a turn in all.
inline constexpr double kSweepError = 1.0;        ///< Of a swing as such trains measure it,
inline constexpr double kShiftError = 0.06;       ///< and as the shift of a pattern does,
inline constexpr std::size_t kPatternFixes = 32;  ///< which so many fixes show,
inline constexpr double kSameDirection = 4.0;     ///< each to within so many scatters,
inline constexpr float kApart = 3.0F;             ///< and so many times that from the others,
inline constexpr double kLongestSwing = 300.0;    ///< at most so many gaps apart.
inline constexpr double kPassing =
    5.0;  ///< Fixes of others after which the second of a direction comes, if the first only passed it.
inline constexpr double kSwingCost = 5.0;         ///< Nats for its time and size.
inline constexpr double kUneven = 0.3;            ///< Share of a swing by which its course may differ from an even one.
inline constexpr double kSameAngle = 1.0 / 7200;  ///< Of a turn.
inline constexpr std::size_t kLeastRepeats = 8;   ///< Self-noise repeats a direction so often,
inline constexpr std::size_t kRepeatExcess = 2;   ///< and so many times as often as all others
inline constexpr double kRepeatReach = 1.0 / 64;  ///< within this share of each axis's range.

// Clicks that two parts of an array each list. Guessed.
inline constexpr double kPlaneWaveError = 0.03;  ///< Of a lag, as a share of the baseline.
inline constexpr int kSectors = 10;              ///< Of the cosine of a bearing, in most of which the lags that agree
inline constexpr int kSectorLead = 4;            ///< must outnumber the others by so many.

// Motion. Tuned.
inline constexpr float kCaution = 1.4F;         ///< Variance about a path over the likeliest.
inline constexpr float kFreedom = 20.0F;        ///< Degrees of freedom of a fix's error.
inline constexpr float kSurprise = 16.0F;       ///< Squared deviations beyond which an error is blamed on a turn,
inline constexpr float kMostSurprise = 25.0F;   ///< beyond which it is an outlier to the fit,
inline constexpr float kReach = 120.0F;         ///< and beyond which a fix is not scored.
inline constexpr float kWild = 0.16F;           ///< Share of single events that are wild,
inline constexpr float kWildVariance = 12.0F;   ///< and their variance over that of the others.
inline constexpr int kOpeningFixes = 3;         ///< Of a train that are scored against the path,
inline constexpr float kWorstFix = -3.0F;       ///< at no fewer nats than this after the first.
inline constexpr float kFixEvidence = 2.0F;     ///< Nats for each of the rest, which its rhythm vouches for.
inline constexpr int kClosingFixes = 16;        ///< That give the path after a long train.
inline constexpr float kCorrelation = 0.8F;     ///< Moments for which errors are alike.
inline constexpr float kAgilityGain = 0.2F;     ///< Weight of one error in a source's agility,
inline constexpr float kExtentGain = 0.15F;     ///< and in its extent,
inline constexpr float kLearntSurprise = 9.0F;  ///< up to so many squared deviations.
inline constexpr float kFade = 2.4F;            ///< Times in a memory that both are forgotten.
inline constexpr float kLeastAgility = 0.35F;
inline constexpr float kMostExtent = 5.0F;
inline constexpr double kPassedBy = 0.97;     ///< `Axis::passing` behind a ship: the rest is the animals' own motion.
inline constexpr double kPassingCost = 20.0;  ///< Score that taking it up, or giving it up, must gain.
inline constexpr double kLeastMoment = 4.0;   ///< In gaps.
inline constexpr double kLeastMemory = 75.0;  ///< In moments.
inline constexpr double kMostMemory = 200.0;
inline constexpr double kSlowOdds = 0.25;       ///< Nats for each train by which slower paths may trail, and be chosen.
inline constexpr double kQuickestWander = 5.0;  ///< Moments in which a value wanders by its scatter.
inline constexpr double kGate =
    1.0 / 32;  ///< Of an axis's range: the most that a source's next fix lies from its last.
inline constexpr double kLeastScatter = 0.6;  ///< Of that measured in the gate.
inline constexpr double kMostScatter = 1.2;
inline constexpr double kCountWeight = 0.7;  ///< Power of a piece's count that weighs it in the fit.

// Silences and overlaps. Tuned.
inline constexpr double kShortestMoments = 0.25;  ///< Silences are not told apart below so many moments,
inline constexpr double kShortestGaps = 4.0;      ///< or gaps.
inline constexpr double kLostMoments = 55.0;      ///< A silence costs a nat more for so many moments,
inline constexpr double kLostInSpan = 9.0;        ///< and so many for the whole span,
inline constexpr double kLongTrain = 1.2;         ///< and half of that between trains of so many events.
inline constexpr double kSilencePrior = 10.0;     ///< Pieces' worth of belief in silences that are broadly spread,
inline constexpr double kSilenceMoments = 3.0;    ///< up to so many moments,
inline constexpr double kSilenceGaps = 16.0;      ///< or gaps.
inline constexpr double kMostLinks = 150.0;       ///< Pieces' worth that one source can add to that.
inline constexpr double kPause = 8.0;   ///< With no direction, the median pause in intervals: that of sperm whales,
inline constexpr float kBout = 100.0F;  ///< and so many such pauses end a bout.
inline constexpr double kReturn = 0.6;  ///< Share of its birth that a source pays again for each further bout.
inline constexpr double kClash = 0.8;   ///< Share of their intervals within which two events are not one animal's,
inline constexpr std::size_t kJudgedEvents = 32;  ///< as judged on so many of an overlap.
inline constexpr double kOverlap = 3.0;           ///< Nats for two trains of a source at once,
inline constexpr double kOverlapEvent = 4.0;      ///< and for each clash between them,
inline constexpr double kGroupEvent = 1.5;        ///< or for each in a group on one path,
inline constexpr double kFreeOverlap = 0.2;       ///< after so many moments,
inline constexpr double kFreeGaps = 13.0;         ///< or gaps.

// Pace and cues across a pause. Tuned.
inline constexpr float kPaceNarrow = 0.15F;     ///< Scale of the change in log interval,
inline constexpr float kPaceShare = 0.7F;       ///< for this share of pauses,
inline constexpr float kPaceWide = 0.4F;        ///< and for the rest.
inline constexpr float kOwnPace = 0.08F;        ///< That of a train about its source's usual pace,
inline constexpr float kOwnPaceShare = 0.9F;    ///< for this share of them,
inline constexpr float kPaceEvents = 5.0F;      ///< whose variance doubles if either has only so many events.
inline constexpr float kPaceMemory = 100.0F;    ///< Events over which a source's usual pace is taken.
inline constexpr float kSamePace = 0.02F;       ///< Difference within which two trains may be one machine's.
inline constexpr float kSameClock = 0.2F;       ///< And in jitters, within which they keep to one clock.
inline constexpr float kPaceDensity = 0.6F;     ///< Density of log intervals between sources.
inline constexpr float kPaceJump = 0.4F;        ///< Share of pauses after which a source with a direction has any pace,
inline constexpr double kBuzzOdds = -5.0;       ///< Nats for a buzz, less one for each interval that it is late.
inline constexpr float kClockJitter = 0.01F;    ///< unless its jitter is below this.
inline constexpr std::size_t kCueEvents = 32;   ///< At each end of a train, whose median is its cue,
inline constexpr float kCueNoise = 0.5F;        ///< and the share of all the variance that one of them has.
inline constexpr float kCueOutliers = 0.15F;    ///< Share of trains that have any value of a cue,
inline constexpr float kBurstOutliers = 0.03F;  ///< and of bursts beside a train,
inline constexpr float kBurstVariance = 0.5F;   ///< which otherwise differ from it by this share of all the variance.

// Clutter. Guessed.
inline constexpr std::size_t kNeighbours = 24;  ///< Clutter events each way that give its rate,
inline constexpr std::size_t kBlock = 400;      ///< and in all that give its density,
inline constexpr double kBlur = 5.0;            ///< which is blurred over so many scatters,
inline constexpr double kLeastBlur = 1.0 / 24;  ///< and this share of the range at least.
inline constexpr double kFlatPrior = 5.0;       ///< Events' worth of belief that clutter comes from anywhere,
inline constexpr std::array kSizePrior = {0.0, 2.0, 1.0, 0.5, 0.25, 0.25};  ///< and bursts' worth in each size.
inline constexpr double kClosestCompany = 1.0 / 128;  ///< Of a mean gap. Each further bin is four times as wide.
inline constexpr double kCompanyPrior = 10.0;         ///< Events' worth of belief in each that clutter comes by chance,
inline constexpr double kCompanyCost = 20.0;          ///< and nats for saying that it does not.
inline constexpr double kFlankInner = 2.5;            ///< The flanks of a piece, in scatters
inline constexpr double kFlankOuter = 10.0;
inline constexpr double kFlankTime = 3.0;      ///< and moments,
inline constexpr double kFlankShare = 0.4;     ///< and the share of their intensity that its clutter has at least.
inline constexpr double kFirstClutter = 0.08;  ///< Share of its rate that clutter has in the first sweep,
inline constexpr double kAnnealing = 2.6;      ///< and the factor from each to the next.

// Nats for a source, beside its time and direction. Tuned.
inline constexpr double kBirth = 4.0;
inline constexpr double kMargin = 12.0;      ///< More, for a path to be reported,
inline constexpr double kEarlyMargin = 2.0;  ///< and to be fitted to.
/// More, with no direction: kBlindBirth + kBirthGrowth log^2 (1 + events / kBirthEvents). Long input has more chances
/// to fake an overlap.
inline constexpr double kBlindBirth = 2.0;
inline constexpr double kBirthGrowth = 7.5;
inline constexpr double kBirthEvents = 1000.0;

// What the user has said. Guessed.
inline constexpr double kPinned = 1e4;    ///< Nats for a pinned piece, which outweigh whatever speaks against it.
inline constexpr double kBuzzLead = 3.0;  ///< A buzz follows its animal's clicks within so many of their intervals,
inline constexpr double kBuzzPace = 3.0;  ///< and is so many times as fast.

// Sources keep apart. Tuned.
inline constexpr double kNearMoments = 13.0;  ///< A piece is near a path that was heard within so many moments,
inline constexpr double kNearScatters = 5.5;  ///< if it lies so many scatters aside,
inline constexpr double kNearLag = 3.0;       ///< leads or trails by so many moments,
inline constexpr float kNearDoubt = 12.0F;    ///< or is off by so many variances of the path itself.
inline constexpr int kMostNeighbours = 20;    ///< The latest count,
inline constexpr double kSurePiece = 4.0;     ///< of those that beat clutter by so many nats.
inline constexpr double kExclusion = 5.0;     ///< Nats for leaving the very nearest to another source,
inline constexpr double kIntrusion = 6.0;     ///< and so many times that more for a source that is new,
inline constexpr double kAbsence = 20.0;      ///< or half as many after so many moments of silence.
inline constexpr double kCrowded = 0.03;      ///< Share of all directions that are near a source, at which that halves,
inline constexpr int kGroupBurst = 3;         ///< unless the neighbour is a burst of so many events.

}  // namespace timesep::paths
