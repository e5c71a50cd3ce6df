fn main() -> std::process::ExitCode {
    nntp_bench::main()
}
