"""Where CPUID keeps each x86 flag. The names are Linux's."""

EAX, EBX, ECX, EDX = range(4)

# For each leaf, subleaf and register: the flags from bit 0 up. A dot is a bit that we leave out.
_REGISTERS = {
    (1, 0, EDX): """
        fpu vme de pse tsc msr pae mce  cx8 apic . sep mtrr pge mca cmov
        pat pse36 pn clflush . dts acpi mmx  fxsr sse sse2 ss ht tm ia64 pbe""",
    (1, 0, ECX): """
        pni pclmulqdq dtes64 monitor ds_cpl vmx smx est  tm2 ssse3 cid sdbg fma cx16 xtpr pdcm
        . pcid dca sse4_1 sse4_2 x2apic movbe popcnt
        tsc_deadline_timer aes xsave osxsave avx f16c rdrand hypervisor""",
    (7, 0, EBX): """
        fsgsbase tsc_adjust sgx bmi1 hle avx2 . smep  bmi2 erms invpcid rtm cqm . mpx rdt_a
        avx512f avx512dq rdseed adx smap avx512ifma . clflushopt
        clwb intel_pt avx512pf avx512er avx512cd sha_ni avx512bw avx512vl""",
    (7, 0, ECX): """
        prefetchwt1 avx512vbmi umip pku ospke waitpkg avx512_vbmi2 cet_ss
        gfni vaes vpclmulqdq avx512_vnni avx512_bitalg tme avx512_vpopcntdq .
        la57 . . . . . rdpid .  bus_lock_detect cldemote . movdiri movdir64b enqcmd sgx_lc pks""",
    (7, 0, EDX): """
        . . avx512_4vnniw avx512_4fmaps fsrm . . .
        avx512_vp2intersect . md_clear . . . serialize .
        tsxldtrk . pconfig arch_lbr ibt . amx_bf16 avx512_fp16
        amx_tile amx_int8 . . flush_l1d arch_capabilities""",
    (7, 1, EAX): """
        sha512 sm3 sm4 rao_int avx_vnni avx512_bf16 . cmpccxadd  . . fzrm fsrs fsrc . . .
        . fred lkgs . . amx_fp16 . avx_ifma  . . lam""",
    (7, 1, EDX): """
        . . . . avx_vnni_int8 avx_ne_convert . .  amx_complex . avx_vnni_int16 . . . prefetchi .
        . . . avx10""",
    (0xD, 1, EAX): "xsaveopt xsavec xgetbv1 xsaves xfd",
    (0x80000001, 0, EDX): """
        . . . . . . . .  . . . syscall . . . .
        . . . mp nx . mmxext .  . fxsr_opt pdpe1gb rdtscp . lm 3dnowext 3dnow""",
    (0x80000001, 0, ECX): """
        lahf_lm cmp_legacy svm extapic cr8_legacy abm sse4a misalignsse
        3dnowprefetch osvw ibs xop skinit wdt . lwp
        fma4 tce . nodeid_msr . tbm topoext perfctr_core
        perfctr_nb . bpext ptsc perfctr_llc mwaitx""",
    (0x80000008, 0, EBX): "clzero irperf xsaveerptr . rdpru . . .  . wbnoinvd",
}
BITS = {
    register: {name: bit for bit, name in enumerate(names.split()) if name != "."}
    for register, names in _REGISTERS.items()
}
IN_CPUID = frozenset(name for names in BITS.values() for name in names)

# Linux lists these for some processors whose CPUID leaves them out.
SET_BY_LINUX = frozenset(
    {"3dnow", "3dnowprefetch", "cx8", "fsrs", "hle", "ospke", "pae", "pge", "rtm", "topoext"}
)

# Processors with AVX-VNNI may have these, but most versions of Linux do not list them.
UNLISTED_BY_LINUX = frozenset(
    {"amx_complex", "amx_fp16", "avx10", "avx_ifma", "avx_ne_convert", "avx_vnni_int16",
     "avx_vnni_int8", "cmpccxadd", "prefetchi", "sha512", "sm3", "sm4"}
)  # fmt: skip

# The rest of Linux's list: its own findings, and features for kernels and hypervisors.
_OTHERS = """
    acc_power ace ace2 ace2_en ace_en amd_dcm amd_lbr_pmc_freeze amd_lbr_v2 amd_ppin aperfmperf arat
    arch_perfmon art avic brs bts cat_l2 cat_l3 cdp_l2 cdp_l3 constant_tsc cpb cppc cpuid
    cpuid_fault cqm_llc cqm_mbm_local cqm_mbm_total cqm_occup_llc debug_swap decodeassists dtherm
    eagerfpu epb ept ept_ad extd_apicid flexpriority flushbyasid hfi hw_pstate hwp hwp_act_window
    hwp_epp hwp_notify hwp_pkg_req ibp_disable ibpb ibrs ibrs_enhanced ida intel_ppin intel_stibp
    invpcid_single lbrv mba nonstop_tsc nonstop_tsc_s3 nopl npt nrip_save overflow_recov pausefilter
    pebs perfctr_l2 perfmon_v2 pfthreshold phe phe_en pln pmm pmm_en proc_feedback pti pts rapl
    rep_good retpoline retpoline_amd ring3mwait rng rng_en sev sev_es sev_snp smca sme spec_ctrl
    split_lock_detect ssbd stibp succor svm_lock svsm tdx_guest tdx_host_platform tpr_shadow
    tsc_known_freq tsc_reliable tsc_scale up user_shstk v_spec_ctrl v_vmsave_vmload vgif virt_ssbd
    vmcb_clean vmmcall vnmi vpid x2avic xtopology
"""
ONLY_IN_LINUX = frozenset(_OTHERS.split())

# The registers whose flags every version of Linux lists in this order, and by their bits.
_LISTED_IN_TURN = (
    (1, 0, EDX), (0x80000001, 0, EDX), (1, 0, ECX), (0x80000001, 0, ECX), (7, 0, EBX),
    (7, 1, EAX), (7, 0, ECX), (7, 0, EDX),
)  # fmt: skip
# Old kernels list these in a word of their own, before the rest of their register.
_MOVED = ("intel_pt", "avx512_4vnniw", "avx512_4fmaps")
IN_LINUX_ORDER = tuple(
    name for register in _LISTED_IN_TURN for name in BITS[register] if name not in _MOVED
)
LAST_IN_LINUX = frozenset(BITS[7, 0, EDX]).difference(_MOVED)
