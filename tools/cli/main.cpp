// The `kiln` command: its options, and how it ends.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <cstring>
#include <kiln/process.hpp>

#include "tools/cli/commands.hpp"
#include "tools/cli/fail.hpp"
#include "tools/cli/files.hpp"

namespace kiln::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

/// More than a kernel may have, so that it is the library that refuses.
constexpr std::size_t kMostTextBytes = std::size_t{2} << 20;

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string(version()));
    app_.require_subcommand(0, 1);
    app_.add_subcommand("info", "Show the CPU, the threads, the cards and which targets can run");
    add_kernel_command("dump", "Show what a kernel compiles to")
        ->add_option("--emit", invocation_.emit,
                     "graph, plan, program, asm (the default), llvm or ptx");
    add_kernel_command("run", "Run a kernel, and print or save its results")
        ->add_option("-o,--output", invocation_.outputs,
                     "A .npy file to write; one for each result")
        ->allow_extra_args(false);
    add_kernel_command("bench", "Time compiling and calling a kernel");
  }

  /// Gives what goes to standard output.
  std::string execute(int argc, char** argv) {
    try {
      parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return app_.help();
    } catch (const CLI::CallForVersion&) {
      return app_.version() + "\n";
    }
    if (app_.got_subcommand("info")) return info();
    take_kernel();
    if (app_.got_subcommand("dump")) return dump(invocation_);
    if (app_.got_subcommand("run")) return run(invocation_);
    return bench(invocation_);
  }

 private:
  CLI::App* add_kernel_command(const std::string& name, const std::string& description) {
    CLI::App* command = app_.add_subcommand(name, description);
    command->add_option("kernel", invocation_.kernel, "Its text, such as 'relu(x + b)'");
    // A callback takes each word as it is, where a vector would split "[a,b]".
    const auto keep = [this](const CLI::results_t& words) {
      invocation_.operands = words;
      return true;
    };
    command->add_option("operands", keep, "x=FILE.npy, x=NUMBER or x=TYPE:SHAPE[:STRIDES]")
        ->expected(-1)
        ->take_all();
    command->add_option("-f,--file", file_, "Read the kernel from a file instead");
    command->add_option("--target", invocation_.target, "avx512, avx2, llvm, fallback or cuda");
    command->add_option("--threads", invocation_.threads, "The most threads that a call may use");
    command->add_option("--accuracy", invocation_.accuracy,
                        "precise (the default), fast or coarse");
    return command;
  }

  void parse(int argc, char** argv) {
    std::vector<std::string> words(argv + 1, argv + argc);
    // A kernel such as '-x' or '-floor(x)' is no option, which a space in front makes plain.
    if (words.size() > 1 && words[1].starts_with('-') && !words[1].starts_with("--") &&
        words[1] != "-f" && words[1] != "-o" && words[1] != "-h") {
      words[1].insert(0, " ");
    }
    app_.parse(std::vector(words.rbegin(), words.rend()));
    if (app_.get_subcommands().empty()) throw CLI::RequiredError("info, dump, run or bench");
  }

  void take_kernel() {
    std::string& kernel = invocation_.kernel;
    if (file_.empty()) {
      if (kernel.empty()) throw CLI::RequiredError("a kernel's text or -f FILE");
      return;
    }
    if (!kernel.empty()) invocation_.operands.insert(invocation_.operands.begin(), kernel);
    kernel = read_text(file_, kMostTextBytes);
  }

  CLI::App app_{"Compiles tensor expressions to machine code, and runs them.", "kiln"};
  Invocation invocation_;
  std::string file_;
};

int report(std::string_view message, int status) {
  const std::string_view prefix = message.starts_with("kiln: ") ? "" : "kiln: ";
  std::fputs(fmt::format("{}{}\n", prefix, message).c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) {
  using namespace kiln::cli;
  try {
    const std::string text = CommandLine().execute(argc, argv);
    if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) != 0) {
      fail("cannot write to standard output: {}", std::strerror(errno));
    }
    return 0;
  } catch (const CLI::ParseError& error) {
    return report(fmt::format("{}; see kiln --help", error.what()), kMisused);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailed);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}
