//! The dtypes and the places for tensors, which every library names.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    Fp32,
    Fp16,
    Bf16,
    Int8,
}

impl Dtype {
    pub const ALL: [Self; 4] = [Self::Fp32, Self::Fp16, Self::Bf16, Self::Int8];

    /// Its usual name in a config.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp32 => "fp32",
            Self::Fp16 => "fp16",
            Self::Bf16 => "bf16",
            Self::Int8 => "int8",
        }
    }

    /// The dtype that a script or a model's config names for the weights.
    pub fn of_weights(name: &str) -> Option<Self> {
        match name.trim_start_matches("torch.") {
            "float32" | "fp32" => Some(Self::Fp32),
            "float16" | "fp16" => Some(Self::Fp16),
            "bfloat16" | "bf16" => Some(Self::Bf16),
            _ => None,
        }
    }
}

/// Where parameters or optimizer states are offloaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// They stay on the GPU.
    #[default]
    None,
    Cpu,
    Nvme,
}

impl Device {
    /// Its name in a config.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Cpu => "cpu",
            Self::Nvme => "nvme",
        }
    }
}
