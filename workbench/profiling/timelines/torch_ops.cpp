// Logs each of PyTorch's ops with its inputs' shapes. It is compiled against the installed PyTorch.
#include <ATen/record_function.h>
#include <pthread.h>

#include <chrono>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

// `label` is a position in `labels`. Times are those of Python's time.monotonic_ns.
struct Op {
    int64_t start, end;
    uint32_t thread, label;
};

struct Running : at::ObserverContext {
    Op op;
    uint64_t recording;
};

// These are never destroyed, since a thread may still be in an op when the process ends.
auto& mutex = *new std::mutex;
auto& ops = *new std::vector<Op>;
auto& numbers = *new std::unordered_map<std::string, uint32_t>;
// Each is a byte that tells a user's range from an op, the name, a zero, and for each input its
// number of axes and their sizes, in 64 bits each.
auto& labels = *new std::vector<std::string>;
uint64_t recording, most;
at::CallbackHandle handle;

int64_t now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void add_shape(std::string& label, const c10::IValue& input) {
    c10::IntArrayRef sizes;
    // A tensor with sizes of its own kind, as a subclass has, would call into Python for them.
    if (input.isTensor()) {
        const auto* tensor = input.unsafeToTensorImpl();
        if (!tensor->is_nested() && !tensor->has_symbolic_sizes_strides())
            sizes = tensor->sizes_default();
    }
    int64_t axes = sizes.size();
    label.append(reinterpret_cast<const char*>(&axes), sizeof axes);
    label.append(reinterpret_cast<const char*>(sizes.data()), sizeof axes * axes);
}

std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& function) {
    thread_local std::string label;
    label.assign(1, function.scope() == at::RecordScope::USER_SCOPE);
    label.append(function.name()).push_back(0);
    for (const auto& input : function.inputs()) add_shape(label, input);

    auto running = std::make_unique<Running>();
    std::lock_guard<std::mutex> lock(mutex);
    auto [entry, is_new] = numbers.try_emplace(label, labels.size());
    if (is_new) labels.push_back(label);
    running->op = {now(), 0, uint32_t(pthread_self()), entry->second};
    running->recording = recording;
    return running;
}

void on_end(const at::RecordFunction&, at::ObserverContext* context) {
    auto* running = static_cast<Running*>(context);
    if (!running) return;
    running->op.end = now();
    std::lock_guard<std::mutex> lock(mutex);
    if (running->recording == recording && ops.size() < most) ops.push_back(running->op);
}

}  // namespace

extern "C" {

void wb_start(uint64_t limit) {
    std::lock_guard<std::mutex> lock(mutex);
    ops.clear(), numbers.clear(), labels.clear();
    recording++, most = limit;
    handle = at::addGlobalCallback(at::RecordFunctionCallback(on_start, on_end).needsInputs(true));
}

// Hands over the ops, and then each label.
void wb_stop(void (*take)(const void*, uint64_t)) {
    at::removeCallback(handle);
    std::vector<Op> finished;
    std::vector<std::string> used;
    {
        std::lock_guard<std::mutex> lock(mutex);
        recording++, numbers.clear();
        finished.swap(ops), used.swap(labels);
    }
    take(finished.data(), finished.size() * sizeof(Op));
    for (const auto& label : used) take(label.data(), label.size());
}
}
