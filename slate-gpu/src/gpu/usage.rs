//! Parses each kernel's register and memory usage from the logs of the vendors' compilers.

use std::collections::BTreeMap;
use std::fmt;

use crate::vendor::Vendor;

/// NVIDIA's limit on the static shared memory of a thread block. An MI250X allows 64 KiB, but a kernel must run on both
/// vendors' GPUs.
const MOST_SHARED_BYTES: usize = 48 << 10;

/// The option that makes a compiler report resource usage, and the format of its report. Each pair of strings is the
/// text before and after a number.
pub struct Format {
    pub option: &'static str,
    before_name: &'static str,
    registers: [&'static str; 2],
    spills: [&'static str; 2],
    bytes_per_spill: usize,
    scratch: [&'static str; 2],
    shared: [&'static str; 2],
}

impl Format {
    pub fn of(vendor: Vendor) -> Self {
        match vendor {
            Vendor::Cuda => Self {
                option: "--ptxas-options=-v",
                before_name: "Compiling entry function '",
                registers: ["Used ", " registers"],
                spills: [", ", " bytes spill stores"],
                bytes_per_spill: 1,
                scratch: [" ", " bytes stack frame"],
                shared: [", ", " bytes smem"],
            },
            // Scalar registers spill into vector registers, so the count of vector registers includes those spills.
            Vendor::Hip => Self {
                option: "-Rpass-analysis=kernel-resource-usage",
                before_name: "Function Name: ",
                registers: [" VGPRs: ", " "],
                spills: ["VGPRs Spill: ", " "],
                bytes_per_spill: 4,
                scratch: ["ScratchSize [bytes/lane]: ", " "],
                shared: ["LDS Size [bytes/block]: ", " "],
            },
        }
    }
}

/// One kernel's resource usage. Shared memory is per thread block, and the other figures are per thread. All figures
/// but `registers` are in bytes.
#[derive(Debug, Default, PartialEq)]
struct Usage {
    registers: usize,
    spilled: usize,
    scratch: usize,
    shared: usize,
}

/// Each kernel's highest resource usage over several compilations. `Display` prints one line for each kernel.
#[derive(Default)]
pub struct Usages(BTreeMap<String, Usage>);

impl Usages {
    /// Merges the figures from the log of one more compilation.
    pub(super) fn read(&mut self, format: &Format, log: &str) -> Result<(), String> {
        let unreadable = || format!("cannot read the compiler's answer to {}:\n{log}", format.option);
        let (_, reports) = log.split_once(format.before_name).ok_or_else(unreadable)?;
        for report in reports.split(format.before_name) {
            let figure = |[before, after]: [&str; 2]| {
                let number = |(at, _)| report[at + before.len()..].split_once(after)?.0.parse::<usize>().ok();
                report.match_indices(before).filter_map(number).max()
            };
            let required = |texts| figure(texts).ok_or_else(unreadable);
            let name = report.chars().take_while(|&letter| letter.is_alphanumeric() || letter == '_').collect();
            let worst = self.0.entry(name).or_default();
            worst.registers = worst.registers.max(required(format.registers)?);
            worst.spilled = worst.spilled.max(required(format.spills)? * format.bytes_per_spill);
            worst.scratch = worst.scratch.max(required(format.scratch)?);
            // ptxas omits the figure for a kernel that uses no shared memory.
            worst.shared = worst.shared.max(figure(format.shared).unwrap_or(0));
        }
        Ok(())
    }

    /// Returns a message for each kernel that spills registers, and for each that needs too much shared memory.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for (name, usage) in &self.0 {
            if usage.spilled > 0 {
                faults.push(format!("{name} spills registers; give it __launch_bounds__, or fewer live values"));
            }
            if usage.shared > MOST_SHARED_BYTES {
                faults.push(format!("{name} needs more than {MOST_SHARED_BYTES} bytes of shared memory"));
            }
        }
        faults
    }
}

impl fmt::Display for Usages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, Usage { registers, spilled, scratch, shared })| {
            writeln!(
                f,
                "{name:24} {registers:3} registers; bytes: {spilled:4} spilled, {scratch:4} scratch, {shared:5} shared"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ptxas(name: &str, Usage { registers, spilled, scratch, shared }: Usage) -> String {
        let shared = if shared > 0 { format!(", {shared} bytes smem") } else { String::new() };
        format!(
            "ptxas info    : Compiling entry function '{name}' for 'sm_80'
             ptxas info    : Function properties for {name}
             ptxas         .     {scratch} bytes stack frame, {spilled} bytes spill stores, 999 bytes spill loads
             ptxas info    : Used {registers} registers, used 1 barriers{shared}, 400 bytes cmem[0]\n"
        )
    }

    fn read(vendor: Vendor, logs: &[String]) -> Result<Usages, String> {
        let mut usages = Usages::default();
        logs.iter().try_for_each(|log| usages.read(&Format::of(vendor), log)).map(|()| usages)
    }

    #[test]
    fn each_kernel_keeps_the_worst_of_each_figure() {
        let plain = || Usage { registers: 9, ..Usage::default() };
        let first = ptxas("a_1", Usage { registers: 40, spilled: 8, scratch: 0, shared: 512 }) + &ptxas("b", plain());
        let second = ptxas("a_1", Usage { registers: 30, spilled: 0, scratch: 16, shared: 1024 });
        let Usages(kernels) = read(Vendor::Cuda, &[first, second]).unwrap();
        let worst = Usage { registers: 40, spilled: 8, scratch: 16, shared: 1024 };
        assert_eq!(kernels, BTreeMap::from([("a_1".into(), worst), ("b".into(), plain())]));
    }

    #[test]
    fn amds_remarks_give_the_vector_registers_and_their_spills() {
        let remarks = [
            "Function Name: a",
            "SGPRs: 100",
            "VGPRs: 39",
            "ScratchSize [bytes/lane]: 296",
            "SGPRs Spill: 18",
            "VGPRs Spill: 3",
            "LDS Size [bytes/block]: 4096",
        ];
        let log =
            remarks.map(|text| format!("kernels.cu:6:1: remark: {text} [-Rpass-analysis=kernel-resource-usage]\n"));
        let Usages(kernels) = read(Vendor::Hip, &[log.concat()]).unwrap();
        assert_eq!(kernels["a"], Usage { registers: 39, spilled: 12, scratch: 296, shared: 4096 });
    }

    #[test]
    fn a_spill_and_shared_memory_over_48_kib_are_faults() {
        let logs = [
            ptxas("fits", Usage { registers: 255, spilled: 0, scratch: 32, shared: 49152 }),
            ptxas("large", Usage { shared: 49153, ..Usage::default() }),
            ptxas("tight", Usage { spilled: 4, ..Usage::default() }),
        ];
        let [large, tight] = read(Vendor::Cuda, &logs).unwrap().faults().try_into().unwrap();
        assert!(large.starts_with("large needs more") && tight.starts_with("tight spills"));
    }

    #[test]
    fn a_log_with_no_kernel_or_without_a_figure_is_an_error() {
        assert!(read(Vendor::Hip, &[String::new()]).is_err());
        assert!(read(Vendor::Cuda, &[ptxas("a", Usage::default()).replace("spill stores", "spills")]).is_err());
    }
}
