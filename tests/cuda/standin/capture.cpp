// The entry points for capturing a stream in a graph and running it: one stream, in global mode.
// These follow the driver's documentation, and have not been compared with a card.
#include <algorithm>
#include <utility>

#include "context.hpp"

using namespace standin;

namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
auto& in_progress = *new std::vector<std::shared_ptr<Graph>>;

void begin(const StreamPointer& stream, CUstreamCaptureMode mode) {
  require(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, "the stand-in captures only in global mode");
  require(stream->kind != Stream::Kind::legacy && !stream->capture, "it cannot be captured now");
  in_progress.push_back(stream->capture = std::make_shared<Graph>());
}

void end(const StreamPointer& stream, CUgraph* handle) {
  const auto graph = std::exchange(stream->capture, nullptr);
  require(graph != nullptr, "the stream is not being captured");
  std::erase(in_progress, graph);
  if (graph->spoiled) fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  make_handle(handle, graph);
}

}  // namespace

void standin::forbid_during_capture() {
  if (in_progress.empty() || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& graph : in_progress) graph->spoiled = true;
  fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a stream is being captured");
}

const StreamPointer& standin::not_captured(const StreamPointer& stream) {
  if (!stream->capture) return stream;
  stream->capture->spoiled = true;
  fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is being captured");
}

// clang-format off
API(cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode), std::swap(out(mode), thread_mode))
API(cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode), begin(stream_of(stream), mode))
API(cuStreamEndCapture(CUstream stream, CUgraph* graph), end(stream_of(stream), graph))
API(cuGraphInstantiate(CUgraphExec* runnable, CUgraph graph, unsigned long long),
    current();
    make_handle(runnable, from_handle<Graph>(graph)))
API(cuGraphLaunch(CUgraphExec graph, CUstream stream),
    for (const auto& work : from_handle<Graph>(graph)->work) submit(stream_of(stream), work))
// clang-format on
