"""Hashes of the official splits. Written by scripts/derive_benchmark_hashes.py; do not edit."""

from reid_audit.catalog.hashing import SplitHashes

HASHES = {
    "market1501": SplitHashes(
        ids="9970ef432880",
        cameras="e30b62598c56",
        query="a7e7c6ffd2b5",
        gallery="75bf9fdaf71e",
        matched="ce7bca0562a9",
        merged="bae27c32f648",
        largest=71,
        names="0001323500046af80009e8a40009e9cc000ad34f000bce17000cc672000ebc32"
        "001cecde0021b925002273c600235a6e0025f5a900275612002777e2002e345f"
        "002f31f1002ffa030037a103003ce1c80041e003004439e00048627f0048ef80",
        landmarks="aab42766643dac70b21d2d6b9116f5cad4f6c806ba3cf811d66d080c2932ef94"
        "bdb5594c08557ecdbb66e77dd18c624dbb6206e3d8337af277ec007232b82190"
        "93ecaf8d16554c45dda99a25e9c49c49b8bd8ff35ef65643e5ac7523a5456d36",
    ),
    "msmt17": SplitHashes(
        ids="3a9318f05fe6",
        cameras="2a6bcf07b865",
        one_digit_cameras="7df4a6224f8a",
        query="3a8790e9dfd4",
        gallery="acf8b7f17e5f",
        matched="acf8b7f17e5f",
        merged="4fa36d85e220",
        largest=173,
        names="000115950001475a00015f4800021a750002a76f0002c759000318920004b8f8"
        "0004ee8f0005914700063607000699e400069ac70006e46100079c17000873e6"
        "0008ea71000956a200099fd9000ac43b000ae2cc000afc92000b0398000b4cad",
        landmarks="7b48879323bfe8833cdcde4c8e233a7c1f61957dbfc7e117e3d3824d5433c6ee"
        "c6a3a9b5ed51c16fe61dd7f313ee4b1df9f0cccd8dfdc0cf62733ccd248c8612"
        "d931c7b1685deba24e8a811938f7eff5b586c3df192a889752dbbd0ed98f0d13",
    ),
    "veri776": SplitHashes(
        ids="01be51f204bb",
        cameras="35580d6f9b81",
        one_digit_cameras="ea26bb68b348",
        query="5e7e2f4dffc3",
        gallery="9c1a359fca16",
        matched="9c1a359fca16",
        merged="a2cb42f73b14",
        largest=202,
        names="0007e5cc000d70dc0014e78300231ddc002416c40028ef83002ae9a4002df6c5"
        "0038d18f00480eb60053ef73005515dc00553c3c005c1b6c006ffcbc007128a6"
        "007a75200083c64b008a79570092c469009892210099a7b8009eaad700a2cb55",
        landmarks="c92d7c0a11d58fda8b3328f7d56cdf3de517e6ce84524612ab7d850300122d4d"
        "414fb460f873612c12c9a164c1bbc12a9ab44955f0a77c34125513c5bf4cf492"
        "55df6a8455df6a844c539a91ce5d87a6c16c7b75d9a1edaad9404d50933c6c7a",
    ),
    "cuhk03-np-detected": SplitHashes(
        ids="2d3710f268c0",
        cameras="3ef01cbf5c7e",
        query="7f495f912eb7",
        gallery="a1ccd6f29b72",
        matched="a1ccd6f29b72",
        merged="321111c00909",
        largest=8,
        names="0002f51600049d3300097bbf000aa550000b08610011f388001380560028b397"
        "002e903d00384216003a31c800408115006f58ae008ae4aa00911b5000a126ea"
        "00a976ac00b053aa00ba59c200cc8b5200cef88c00dc7ad300e7491200f19b39",
    ),
    "cuhk03-np-labeled": SplitHashes(
        ids="1a4f7b9df9fc",
        cameras="2e9d41361192",
        query="7f495f912eb7",
        gallery="6a1db139b8ec",
        matched="6a1db139b8ec",
        merged="9da4b08d1f07",
        largest=8,
        names="0002f51600049d3300097bbf000aa550000b08610011f388001380560028b397"
        "002e903d00384216003a31c800408115006f58ae008ae4aa00911b5000a126ea"
        "00a976ac00b053aa00ba59c200cc8b5200cef88c00dc7ad300e7491200f19b39",
    ),
    "msls-val": SplitHashes(
        matches="962834f60d5f",
        pairs=7955,
        names="0002095200072ffa000a708f0013925e001435d200157cd5001dd3c4001f7c8a"
        "0020a61e002433910025ba050026b17800299360002b6b3f0037674d0038e508"
        "003a3e4e003c4a65003d545b003d9c9700426e9a0047bb6800481332004c70f3",
    ),
    "pitts30k": SplitHashes(
        matches="927f9fa010f3",
        pairs=968448,
        landmarks="0043f8bb018b2f9801e1d13e01f2c5f1020090da02aac28502aefa9d030fe5a0"
        "03112de0032a03b403d2077304ac41a2050593310519db06051ccaae05693e3e"
        "05b306fe0606d723068b3d8f069282f406b13b8806b2bf9906c623ef06ddef9d",
    ),
    "nordland": SplitHashes(
        matches="b9b475fb8c61",
        pairs=8279,
    ),
    "nordland-patch-netvlad": SplitHashes(
        matches="3f075d23add8",
        pairs=413824,
    ),
    "nordland-seqnet": SplitHashes(
        matches="382b6f383b18",
        pairs=8998,
        landmarks="00079327001f37cd00295f950029c29800351571003d25da006989d90088c941"
        "00a354d400a4bb6700c18f4100c5a54a00ce4e3b00dcdd9500f4a55000fc59d1"
        "010061c7010a55df015c55c6015fa1520193a63c01b8725001b95deb01c1cdba",
    ),
    "sped": SplitHashes(
        matches="a3d9bf3d1eff",
        pairs=607,
    ),
    "tokyo247": SplitHashes(
        matches="7ff35997547e",
        pairs=37260,
        landmarks="0007d7130028185f002bb7560034e768003938260049bf82005268e000558218"
        "00642bb10067b46b007a401d007c5d2b008696da008cf71b009048b80095a2c1"
        "00aca6b700b4effb00c995f500c9e45e00e0550300e2671500e743a700eb2d2b",
    ),
    "sysu-mm01-all": SplitHashes(
        ids="db83f9e19de0",
        cameras="7a6bff98e1c4",
        locations="63a57abd913f",
        query="cded8cd71913",
        gallery="51c6d26dbdbf",
        matched="51c6d26dbdbf",
        merged="09fb320d2150",
        largest=4,
    ),
    "sysu-mm01-all-multi-shot": SplitHashes(
        ids="fdc5063079fa",
        cameras="ef9b825393ea",
        locations="1dd62358b28c",
        query="cded8cd71913",
        gallery="ca82b14144f3",
        matched="ca82b14144f3",
        merged="db7da6168dae",
        largest=40,
    ),
    "sysu-mm01-indoor": SplitHashes(
        ids="7f1d31a3c2be",
        cameras="d32b90f99d4e",
        locations="90ac4d9780dd",
        query="cded8cd71913",
        gallery="f8b3071f837b",
        matched="0a3460cc1acb",
        merged="1d3b57ee40e9",
        largest=2,
    ),
    "sysu-mm01-indoor-multi-shot": SplitHashes(
        ids="e077d73d1d82",
        cameras="741a5a0ec239",
        locations="b9397d6c1f62",
        query="cded8cd71913",
        gallery="e818b6d8ddcb",
        matched="7ae029efde27",
        merged="5f6dfc2e095f",
        largest=20,
    ),
}
