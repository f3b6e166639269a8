"""Small sound files for the fuzzer and the property tests to start from."""

from benchmarks.log_writers import WRITERS, made_up_flows

_KDD_ROW = "0,tcp,http,SF," + "1," * 20 + "0.5," * 17


def logs() -> list[bytes]:
    flows = made_up_flows(4)
    texts = [write(flows) for name, write in WRITERS.items() if name != "cicflowmeter"]
    texts += [
        flows.write_csv(separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M"),
        flows.write_csv(quote_style="always", datetime_format="%b %d, %Y %I:%M:%S %p"),
        flows.write_ndjson(),
        flows.rename({"src_bytes": "src\nbytes"}).write_csv(null_value='"two\nlines"'),
        WRITERS["argus"](flows) + WRITERS["argus"](flows).replace(":40.", ":45."),
        "Src IP,Dst IP,Protocol,Timestamp,Flow Duration,Tot Fwd Pkts,TotLen Fwd Pkts\n"
        "10.0.0.1,2001:db8::1,6,15/01/2024 06:26:40 AM,1500,3,120.0\n",
    ]
    return [text.encode() for text in texts]


def tables() -> list[bytes]:
    texts = [
        f"{_KDD_ROW}normal,20\n{_KDD_ROW}smurf,19\n",
        "id,proto,rate,attack_cat,label\r\n1,tcp,0.5,Normal,0\r\n2,udp,Infinity,Worms,1\r\n",
        'Export;;\n\nbytes;"service";Class\n1.200,5;"a;\nb";BENIGN\n3,25;;DDoS\n',
        "% note\n@relation r\n@attribute 'a b' real\n@attribute class {normal,x}\n@data\n"
        "1,normal\n?,'x'\n",
    ]
    return [text.encode() for text in texts]
