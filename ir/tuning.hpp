#pragma once

#include <cstddef>
#include <cstdint>

// Every threshold of the planner, with its reason. A change here moves code and may move the last
// bits of sums, but no result depends on one for being right. Facts of hardware are in `Machine`.
// Costs are in vector instructions.
namespace kiln::ir::tuning {

// Sizes

/// The length that a dynamic axis is planned for: long, but within the cache.
inline constexpr std::int64_t kTypicalLength = 1024;
/// The cache that loops are shaped for. The true one differs between the cores of some processors,
/// and so must not choose the order of a sum.
inline constexpr double kCacheBytes = 512 << 10;

// Costs of what is not in the tables of operations and reductions

/// A 64-bit vector takes two registers, and its functions longer polynomials.
inline constexpr int kWideCostFactor = 3;
inline constexpr int kIndexCheckCost = 4;
/// Of one vector that is put together from whole ones.
inline constexpr int kShuffleCost = 4;
inline constexpr int kWholeTileCost = 3;
/// Of a column of bytes or 16-bit words whose rows lie far apart, if they fill their squares.
inline constexpr int kNarrowTileCost = 12;
/// To store a tile as parts of many lines costs more than to load one.
inline constexpr double kStoredTileFactor = 1.25;
/// Gathering from rows takes a line for each lane, and so is slower than its instructions suggest.
inline constexpr int kRowGatherFactor = 2;
/// Of taking one column out of gathered words.
inline constexpr int kWordColumnCost = 4;
/// Of packing a vector whose lanes are wider than the elements that it is stored as.
inline constexpr int kPackCost = 2;
/// The registers of a table of bytes beyond which a gather is faster. A gather of words costs about
/// as much as a register for every two lanes.
inline constexpr int kMostByteTables = 16;
inline constexpr int kLanesForAWordTable = 2;
/// The most elements from lane to lane for which a shuffle serves.
inline constexpr std::int64_t kWidestShuffle = 4;
/// Of combining a vector's lanes, and of finding the first that holds the extreme.
inline constexpr int kFoldCost = 9;
inline constexpr int kPositionFoldCost = 24;
/// Without masks, a row shorter than a vector moves in parts.
inline constexpr int kShortRowCost = 2;
/// What an access to an array waits, beyond its own instruction, for each 4 bytes of an element.
inline constexpr int kMemoryWait = 2;
/// Of starting and finishing a reduction.
inline constexpr int kReductionSetUp = 8;

// Storing. These costs are for each element, so a vector's instruction counts once for each lane.

/// A node's cost is summed over all paths down from it, and so needs a cap.
inline constexpr double kCostCap = 1000;
/// Of writing a temporary that stays in the cache, of one that the caller keeps from call to call,
/// and of a larger one, whose pages the system must clear each time.
inline constexpr double kCachedStoreCost = 3;
inline constexpr double kStoreCost = 10;
inline constexpr double kFreshStoreCost = 60;
inline constexpr double kKeptWorkspaceBytes = 16 << 20;
/// Of reading one, with a margin, since recomputing needs no memory.
inline constexpr double kReloadCost = 3;
/// Of one more stage, whatever its size.
inline constexpr double kStageCost = 4096;
/// Each further copy of a node's code is compiled, which takes as long as running so many elements.
inline constexpr double kElementsWorthCompiling = 256;
/// A node that is larger than every input and result, such as a broadcast product, is stored only
/// if each element would otherwise be computed so many times.
inline constexpr double kOversizeRepeats = 64;
/// However little each computes, more copies of a costly node's code than this are too many.
inline constexpr int kMostDemands = 32;
inline constexpr int kMostOversizeDemands = 4096;
/// A sum that is repeated must run in sequence, which is about this much slower.
inline constexpr double kInSequenceSlowdown = 3;
/// Results of a product that are looked up cost about ten times as much as those in its tiles. So
/// this share of them costs as much as storing them all. The second is worth the memory saved.
inline constexpr double kShareToRepeat = 1.0 / 64;
inline constexpr double kOversizeShareToRepeat = 1.0 / 4;
/// The pieces of a dynamic axis that are looked up are planned to be this share of it.
inline constexpr double kShareOfAFewPieces = 1.0 / 1024;
/// A reduction that is this many times smaller than its stage is not worth bending the stage's
/// loops around. Bending them badly costs about as much as the stage's own work.
inline constexpr double kSideComputation = 4;
inline constexpr double kBendingCost = 8;
/// A reduction is not split if its users need less than this share of its results.
inline constexpr double kLeastShareToSplit = 0.125;

// Stages. These limits keep each stage quick to schedule, so that a deep kernel compiles in linear
// time.

inline constexpr int kMostReductions = 48;
inline constexpr int kMostStores = 256;
/// Blocks of a concatenation that lie far apart are streams of their own, of which the hardware
/// follows only so many.
inline constexpr int kMostStreams = 16;
/// A value that must be written tries to join so many of the latest stages.
inline constexpr int kStagesTried = 8;
/// The nodes that are searched for a reshape or a concat that loops could be cut to suit, and the
/// indices at which one node is searched before it is taken to be stored.
inline constexpr int kSeamSearch = 64;
inline constexpr int kSeamSearchVisits = 3;
/// The most boxes into which a stored value and a reduction are cut, and the most sides of each.
inline constexpr int kMostBoxes = 1024;
inline constexpr int kMostReductionBoxes = 8;
inline constexpr int kMostSides = 16;

// Order and lanes

/// A line that is written is also read, and later written back.
inline constexpr double kStoreTraffic = 1.5;
/// An outer dim must beat an inner one by this much, to earn the jumps that it makes through
/// memory.
inline constexpr double kOuterLanesMargin = 0.95;
/// Around a sum in sequence, it is inner lanes that must beat outer ones.
inline constexpr double kInnerLanesInSequence = 1.25;
/// More lanes must beat fewer by this much, since their wider values crowd the registers.
inline constexpr double kMoreLanesMargin = 0.9;
/// Rows whose distance is a multiple of this share so few of the cache's sets that they soon evict
/// each other.
inline constexpr std::int64_t kCrowdingBytes = 512;
/// An array that each of so many turns of an outer loop reads whole is read in blocks of this size.
inline constexpr std::int64_t kLeastRereads = 4;
inline constexpr double kBlockBytes = kCacheBytes / 4;
/// Short rows are laid end to end if a repeated row takes no more registers than this, and there
/// are enough elements to repay loading them.
inline constexpr std::int64_t kMostPatternVectors = 7;
/// A row that is shorter than a vector of narrow lanes would leave so many of them idle that a
/// longer pattern still pays, even if it must be reloaded.
inline constexpr std::int64_t kMostNarrowPatternVectors = 15;
inline constexpr double kLeastPatternElements = 1024;

// Keeps

/// A term that each turn of a loop would repeat gets a pass of its own if it costs this much.
inline constexpr int kWorthAPass = 8;
/// One that an earlier pass computes anyway need only repay a store and a load.
inline constexpr int kWorthAKeep = 3;
/// A longer row would not stay in the cache, so only its reductions are kept.
inline constexpr double kLargestOptionalKeep = 1 << 20;

// Unrolling

/// The copies that hide the latency of most bodies, and of one that only feeds an accumulator.
inline constexpr int kCopies = 4;
inline constexpr int kLightReductionCopies = 8;
inline constexpr int kLightReductionCost = 4;
/// A tile of 64-bit elements is one cache line each way, since a larger one would spill. But rows
/// up to the second length are mostly reduced, and a larger one hides the wait for their results.
inline constexpr int kSideOfWideTile = 8;
inline constexpr std::int64_t kShortTileRow = 64;
/// Beyond this cost, copies only add compile time and decoding.
inline constexpr int kLargestBody = 600;
/// An operation that costs this much is a polynomial, and needs two more registers as it runs.
inline constexpr int kPolynomialCost = 12;
/// Rows of several passes run four or two at once up to these costs, so that the wait for each
/// pass's result is spent on other rows.
inline constexpr std::int64_t kTinyRowCost = 250;
inline constexpr std::int64_t kShortRowsCost = 1500;
/// A body that costs this much hides the latency of one accumulator, and needs the others'
/// registers.
inline constexpr int kHeavyBody = 12;
/// An extreme takes two instructions a vector, so this many accumulators hide its latency.
inline constexpr int kMostExtremeWays = 4;
/// Along a row this long, few elements set a record, so `argmax` branches on whether any does.
inline constexpr std::int64_t kScreenedRow = 4096;
/// A search of bools looks at its result if its row has so many vectors, and first after so many.
inline constexpr std::int64_t kVectorsWorthStopping = 8;
inline constexpr int kStoppingCopies = 2;
/// A sum's lanes are folded exactly, which is slower, rather than leave its innermost loop less
/// than this depth to spare for longer runs.
inline constexpr std::int64_t kWantedRunDepth = 5;
/// A loop of so many turns repays the exact fold, however much depth it has to spare.
inline constexpr std::int64_t kLongSumTurns = 256;
/// An interpreter's lane counts are multiples of this, and a repeated row takes no larger a share.
inline constexpr std::int64_t kInterpreterGranule = 16;

// Masks

/// A loop of so many turns repays finding which of them a mask rules out. An array that must be
/// tested for that is read once more, so each of its elements must be used so many times.
inline constexpr std::int64_t kTurnsWorthSkipping = 96;
inline constexpr double kUsesToRepayATest = 16;

// Lowering

/// A stage with more long functions than this shares their code, which would otherwise take far
/// longer to compile than the calls cost.
inline constexpr std::int64_t kMostWrittenOut = 64;
/// So many vectors repay work on an operand that stays the same, such as a divisor's reciprocal.
inline constexpr double kVectorsToRepay = 16;
/// A stage whose maps cost no more than this, a division included, waits for a slow divider.
inline constexpr int kLightStageCost = 16;

// Pieces and tasks

/// Long enough to hide its own set-up, and short enough to balance the threads.
inline constexpr double kTaskNanoseconds = 4000;
/// The lines that a row of tiles half uses must still be in the cache for the next row. So a task
/// takes at most so many columns, and at least so many rows.
inline constexpr double kWidestTileTask = 1024;
inline constexpr double kShortestTileTask = 64;
/// So many rows are enough to share among threads, and so few elements need no more than one.
inline constexpr double kEnoughRows = 8;
inline constexpr double kWorkForOneThread = 1 << 17;
/// So many instructions take as long as fetching an element does.
inline constexpr double kArithmeticOfALoad = 8;
/// A piece should have this many elements' work, and at least this many elements of each result.
inline constexpr double kWorkOfAPiece = 32768;
inline constexpr double kShortestPiece = 8;
/// The rows of a piece of a wide array: enough to repay writing and combining its partials, and few
/// enough that their sums need no compensation.
inline constexpr double kUsualPieceRows = 64;
inline constexpr double kFewestPieceRows = 20;
/// These bound the workspace, and the work of combining.
inline constexpr double kMostPieces = 64;
inline constexpr double kMostPartials = 1 << 18;
inline constexpr int kPiecesOfUnknownLength = 16;
/// The results that a strip of registers holds side by side. More are accumulated in memory.
inline constexpr std::int64_t kWidestStrip = 64;
/// A dim is long enough to make the pieces if each gets so many of its elements.
inline constexpr std::int64_t kLeastPieceLength = 4;
/// Work between two looks at the stop flag, in steps on single elements: about a millisecond of
/// vector code, and a tenth of a second of the C library's slowest paths.
inline constexpr double kWorkBetweenPolls = 1 << 22;

// Scans, scatters and sorts

/// A scan that its users would compute more often than this is stored.
inline constexpr double kMostScanRepeats = 2;
/// So many rows fill the lanes and a few threads. Fewer are cut into pieces, if they are long.
inline constexpr double kEnoughScans = 32;
inline constexpr std::int64_t kShortestCutScan = 512;
/// The most elements of a piece. Pieces are odd numbers of cache lines apart, so that the rows of a
/// tile spread over the cache's sets.
inline constexpr std::int64_t kLongestScanPiece = 240;
/// A dynamic axis is cut into whole groups of pieces, which fill the lanes. What is left of a group
/// runs on one lane, so these pieces are shorter.
inline constexpr std::int64_t kPiecesOfAGroup = 16;
inline constexpr std::int64_t kUsualScanPiece = 80;
/// The most of each row that a task takes, if it runs down all the rows.
inline constexpr std::int64_t kSerialRow = 1024;
/// Updates are shared out among tables, each of which gets this many for each of its elements. A
/// task gets at least so many updates, and there are at most so many tasks.
inline constexpr double kUpdatesToRepayATable = 16;
inline constexpr double kUpdatesOfATask = 32768;
inline constexpr double kMostTasksOfTables = 16;
/// A dynamic count of updates is shared out only among tables up to this size. Larger ones would
/// leave the cache, and need more updates than most calls have.
inline constexpr double kLargestOwnTable = kCacheBytes;
/// An addition waits for the last one to the same element. So tables are filled side by side, as
/// many as fit in this part of the first-level cache.
inline constexpr double kBytesOfTablesAtOnce = 16 << 10;
/// The lanes whose additions are written out, usually and on a rare path. More only take time to
/// compile.
inline constexpr int kLanesOfAdditions = 16;
inline constexpr int kLanesOfRareAdditions = 2;
/// Rows up to this long are ordered by a network of comparisons; and, if there are enough rows to
/// repay compiling that, rows of twice the length.
inline constexpr std::int64_t kLongestNetwork = 32;
inline constexpr double kRowsToRepayANetwork = 256;
/// Threads share a sort of few rows if they are so long, in two to the power of so many parts.
inline constexpr std::int64_t kShortestSharedSort = 1 << 14;
inline constexpr int kHalvingsOfASort = 4;
/// The few first of a row are sought only in its best blocks, if it has so many elements for each.
inline constexpr std::int64_t kElementsToRepayBlocks = 128;
/// The blocks of a dynamic row.
inline constexpr std::int64_t kUsualBlock = 64;
/// The best blocks are computed again, without register tiles. So blocks of sums are one vector,
/// unless there would be too many to store a number for each.
inline constexpr std::int64_t kCostlyBlock = 16;
inline constexpr double kMostCostlyBlocks = 1 << 22;

// Memory

/// A store bypasses the cache only in runs of so many bytes, which fill whole lines.
inline constexpr std::int64_t kShortestStream = 1024;
/// Elements this far apart or nearer use most of each line that is fetched for them.
inline constexpr std::int64_t kDenseStep = 16;
/// A strip fetches the next strip if its columns are this short, and else a later row.
inline constexpr std::int64_t kShortColumn = 64;
inline constexpr std::int64_t kRowsAhead = 8;
/// A plain stream is fetched this far ahead, if it is so long that little of that lies past its
/// end.
inline constexpr std::int64_t kStreamBytesAhead = 2048;
inline constexpr std::int64_t kShortestFetchedStream = 8 * kStreamBytesAhead;
/// Each row of a tile is fetched this far ahead. Rows up to the second length share their pages, so
/// the next strip is fetched instead.
inline constexpr std::int64_t kTileBytesAhead = 128;
inline constexpr std::int64_t kLongestSharedRow = 2048;
/// A loop that sorts channels fetches this far ahead, which is about the wait for the last cache.
inline constexpr std::int64_t kChannelBytesAhead = 1024;

// Windows

/// A reduction of windows is written out tap by tap up to so many taps, and this cost of them all.
/// Beyond that, its loops cost little beside their bodies, and are far quicker to compile.
inline constexpr std::int64_t kMostTaps = 32;
inline constexpr std::int64_t kCostOfAllTaps = 200;
/// Of writing and reading a temporary whose readers take neighbouring elements. They find those in
/// the first-level cache, and a few rows of it are all that need exist at once.
inline constexpr double kNearStoreCost = 4;
inline constexpr double kNearReloadCost = 1.25;
/// Rows run side by side if they share more than this of so many loads for each store, and are long
/// enough to need no merging with each other.
inline constexpr double kLeastSharedLoads = 0.45;
inline constexpr std::size_t kFewestStencilLoads = 6;
inline constexpr std::size_t kMostStencilLoads = 128;
inline constexpr double kShortestStencilRow = 64;
/// A box is cut around the interior of its pads if it has so many elements, and the interior is so
/// long. A border that is wider than `kWideBorder` is cut wherever it changes direction.
inline constexpr double kLeastBoxToCut = 256;
/// So is a smaller box, if its reductions read the pad so many times.
inline constexpr double kLeastWorkToCut = 1 << 13;
inline constexpr std::int64_t kShortestInterior = 3;
inline constexpr std::int64_t kWideBorder = 16;

// Neighbouring loads and look-ups

/// The views, sums and clamps that may lie between an index and what it shares with its neighbours.
inline constexpr int kMostIndexSteps = 8;
/// Each look-up or load is compared with all the others of its stage, so these bound that search.
inline constexpr std::size_t kMostLookUpsCompared = 256;
inline constexpr std::size_t kMostTermsCompared = 8192;
/// Fewer neighbouring loads than this do not repay transposing them as a tile.
inline constexpr int kFewestNeighbours = 4;
/// Rows that look up the same columns run side by side up to so many look-ups. More would share
/// little more, and cost compile time and spills.
inline constexpr std::int64_t kMostPixelsAtOnce = 32;
/// Rows that lie a multiple of this apart take 1.5 times as long side by side as in turn (Zen 3).
inline constexpr std::int64_t kCollidingRowBytes = 16 << 10;

// Rings

/// A temporary of so many bands becomes a ring, if that is at most this share of it. Planning takes
/// time for each task, so there is a limit to those.
inline constexpr double kLeastRingBands = 8;
inline constexpr std::int64_t kMostBandedTasks = 1 << 18;
inline constexpr double kLargestRingShare = 0.5;
/// The bytes by which a band moves the largest ring on: enough to repay a call of each stage.
inline constexpr std::int64_t kBandBytes = 64 << 10;
/// A ring holds this many times the bytes that one band leaves for the next, since those are moved
/// back to its start whenever it is full.
inline constexpr std::int64_t kRingToHalo = 3;
/// A thread that starts in the middle fills the rings first, which takes longer with each one.
inline constexpr int kMostRings = 8;
/// A task has this many bands of its own for each that it must first recompute to fill the rings.
inline constexpr std::int64_t kBandsToLead = 2;

/// For register tiles. A column is what one operand gives, and a row what the other does.
namespace tiles {

/// Beyond this much arithmetic for each result, shared loads gain nothing.
inline constexpr int kMostJointCost = 8;
/// A tile needs so long a sum, and so many rows.
inline constexpr double kShortestSum = 8;
inline constexpr double kFewestRows = 2;
/// Strips down an array that is wider than this jump through memory.
inline constexpr double kNarrowRow = 256;
/// With fewer rows, columns that lie across the lanes are not packed. Each result gets a vector
/// along the sum instead, which is folded at the end.
inline constexpr double kRowsToRepayTransposing = 24;
inline constexpr std::int64_t kVectorsToRepayFolding = 4;
/// Two multiply-adds start in each cycle, and each takes four.
inline constexpr std::int64_t kChainsToHideLatency = 8;
/// What a vector of columns and an element of a row cost in the caches, beside their loads.
inline constexpr double kCostOfAColumn = 0.25;
inline constexpr double kCostOfARow = 0.05;
inline constexpr double kCostOfADistantRow = 0.2;
/// The most vectors across a tile, and the most turns of its sum that are written out.
inline constexpr std::int64_t kMostColumns = 4;
inline constexpr int kMostTurnsAtOnce = 4;
/// Rows are cut into blocks until there are so many tasks, but each block packs the columns again.
inline constexpr double kEnoughBlocks = 8;
inline constexpr double kRowsToRepayPacking = 192;
/// With more, the wait for the columns is too small a part of the time to be worth a prefetch.
inline constexpr std::int64_t kRowsThatHidePacking = 256;
/// A multiple of the rows of all the usual tiles.
inline constexpr std::int64_t kRowsOfAnyTile = 12;
/// Columns that lie along the lanes are used in place if they stay in the first-level cache or
/// serve one tile. So are any whose sum is so long that their copy would leave all the caches.
inline constexpr double kBytesNotWorthPacking = 16384;
inline constexpr double kRowsOfOneTile = 6;
inline constexpr double kLongestPacked = 65536;
/// A product whose results outnumber its operands is computed a strip of rows at a time, as its
/// readers need them, if it has so many rows. The strips read the other operands again and again,
/// so those must be narrow, unless the results are so many times more.
inline constexpr double kRowsOfAStrip = 16;
inline constexpr double kGrowthNotToStore = 16;
/// Storing results costs less beside a longer sum: it pays for so many for each term. With 64
/// terms, that is a megabyte.
inline constexpr double kStoredResultsForATerm = 4100;
/// A wide operand that serves fewer rows than this is read in memory order, so many of its rows at
/// a time, while the results accumulate in memory. Each piece of that sum has about so many.
inline constexpr double kRowsToStopStreaming = 24;
inline constexpr std::int64_t kStreams = 8;
inline constexpr double kRowsOfAPiece = 256;
/// A longer sum than this runs in blocks, so that its packed strips stay in the second-level cache.
inline constexpr double kLongestWholeSum = 4096;
inline constexpr std::int64_t kBlockOfASum = 1024;

}  // namespace tiles

/// For sums that take narrow integers in words. All but the first are for those with few rows.
namespace words {

/// The terms of a sum may be copied for each element of a word, so it may have only so many.
inline constexpr int kMostTermsOfASum = 64;

/// A task takes so many columns to repay preparing the rows, if that leaves enough tasks.
inline constexpr std::int64_t kColumnsOfATask = 128;
inline constexpr std::int64_t kFewestColumnsOfATask = 32;
/// The registers that a strip's words, constants and temporaries take from the accumulators.
inline constexpr int kRegistersOfAStrip = 10;
/// The words that stay in registers while several rows use them, and those to take if there are
/// more.
inline constexpr int kMostWordsOfATile = 8;
inline constexpr int kWordsOfATile = 4;
/// A sum of up to so many bytes is one block of a quantised row.
inline constexpr std::int64_t kLongestBlock = 128;
/// About what arrives during one wait for memory.
inline constexpr std::int64_t kLeastBytesAhead = 2048;

}  // namespace words

/// For a GPU. The sizes of teams and pieces are the best of a thousand hand-written variants on an
/// H100. Code is counted as costs are, over all the lanes of a thread.
namespace gpu {

/// Memory moves in sectors, four to a line.
inline constexpr int kSector = 32;
inline constexpr int kLine = 128;
/// The multiprocessors of a large card, and the threads that fill them.
inline constexpr double kProcessors = 132;
inline constexpr double kEnoughThreads = 1 << 18;
/// An array this much smaller than the largest does not shape the stage.
inline constexpr double kLightTraffic = 0.125;
/// The share of threads that may idle at the end of a row.
inline constexpr double kIdleShare = 0.125;

/// The driver takes up to 0.1 ms to compile an instruction. So a thread gets only so much code for
/// the sake of wide accesses, of square tiles, and of reading a row only once.
inline constexpr int kMostCode = 1000;
inline constexpr int kMostTileCode = 300;
inline constexpr int kMostRowCode = 4000;
/// The accesses that a thread has in flight, and the lanes that it has in each turn of a loop.
inline constexpr std::int64_t kMostInFlight = 4;
inline constexpr std::int64_t kLanesOfALoop = 16;

/// A row has enough threads to leave each of them this much, up to a limit that long rows may pass.
inline constexpr std::int64_t kBytesOfARow = 32;
inline constexpr int kUsualMostThreads = 512;
inline constexpr std::int64_t kLongRow = 32768;
/// The 32-bit values of a row that a block's registers hold, and of a column that a thread's do.
inline constexpr std::int64_t kLongestResidentRow = 53248;
inline constexpr std::int64_t kLongestColumn = 64;
/// Odd rows up to this length are staged in shared memory, if there are enough of them.
inline constexpr std::int64_t kLongestStagedRow = 49;
inline constexpr std::int64_t kFewestStagedRows = 128;
/// Odd rows from this length on repay going element by element at their ends, to align the rest.
inline constexpr std::int64_t kShortestSkewedRow = 8192;
/// The fewest turns of a shared loop that make a team worth having.
inline constexpr std::int64_t kShortestShare = 2;

/// Reductions are split until there are about so many tasks, of at least so many elements.
inline constexpr double kEnoughTasks = 1024;
inline constexpr std::int64_t kShortestPiece = 8192;
/// Two blocks for each processor, which cost little if they turn out to have nothing to do.
inline constexpr double kTasksOfUnknownLength = 256;
/// So many instructions take as long as fetching an element does.
inline constexpr double kFreeArithmetic = 64;
/// The columns of a strip, the least that a piece of one has, and the strips that need no pieces.
inline constexpr double kStrip = 128;
inline constexpr double kSmallestStrip = 16384;
inline constexpr double kFewestStripRows = 32;
inline constexpr double kEnoughStrips = 512;
/// With so many rows, a block for each beats reading them in several launches.
inline constexpr double kEnoughRows = 64;
/// A row that later passes read again is cut into about so many pieces, of at least and at most so
/// many elements. Each piece combines the results of all, so they are never more than
/// `kEnoughTasks`.
inline constexpr std::int64_t kPiecesOfARow = 128;
inline constexpr std::int64_t kShortestCut = 4096;
inline constexpr std::int64_t kLongestCut = 16384;

}  // namespace gpu

}  // namespace kiln::ir::tuning
