"""Small sound files for the fuzzer and the property tests to start from."""

from benchmarks.readers.log_writers import WRITERS, made_up_flows
from benchmarks.readers.vendor_writers import VENDOR_WRITERS

_KDD_ROW = "0,tcp,http,SF," + "1," * 20 + "0.5," * 17
_ZEEK = '{"ts":1705300000.5,"uid":"C1","id.orig_h":"10.0.0.1","id.resp_h":"10.0.0.2",'
_EVE = '{"timestamp":"2024-01-15T10:00:00Z","src_ip":"10.0.0.1","dest_ip":"::2","event_type":'
_SIDE_LOGS = (
    "#path\tdns\n#fields\tts\tid.orig_h\tquery\tanswers\n1.5\t10.0.0.1\ta.example\tb,10.0.0.3\n",
    _ZEEK + '"query":"a.example","qtype":1,"answers":["10.0.0.3"]}\n'
    + _ZEEK + '"method":"GET","host":"a.example:80","uri":"http://me:pw@a.example/b?c"}\n'
    + _ZEEK + '"established":true,"server_name":"a.example","cert_chain_fps":["ab"]}\n',
    _EVE + '"dns","dns":{"type":"response","queries":[{"rrname":"a"}],"grouped":{"A":["::1"]}}}\n'
    + _EVE + '"tls","tls":{"sni":"a.example","ja4":{"hash":"t13"}}}\n'
    + _EVE + '"alert","alert":{"signature":"Odd","severity":1}}\n',
)  # fmt: skip


def logs() -> list[bytes]:
    flows = made_up_flows(4)
    texts = [write(flows) for name, write in WRITERS.items() if name != "cicflowmeter"]
    texts += [
        flows.write_csv(separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M"),
        flows.write_csv(quote_style="always", datetime_format="%b %d, %Y %I:%M:%S %p"),
        flows.write_ndjson(),
        "".join(f'"{row}";;\r' for row in WRITERS["aws"](flows).splitlines()),
        flows.rename({"src_bytes": "src\nbytes"}).write_csv(null_value='"two\nlines"'),
        WRITERS["argus"](flows) + WRITERS["argus"](flows).replace(":40.", ":45."),
        "Src IP,Dst IP,Protocol,Timestamp,Flow Duration,Tot Fwd Pkts,TotLen Fwd Pkts\n"
        "10.0.0.1,2001:db8::1,6,15/01/2024 06:26:40 AM,1500,3,120.0\n",
    ]
    texts += [write(flows[:2]) for write in VENDOR_WRITERS.values()]
    return [text.encode() for text in (*texts, *_SIDE_LOGS)]


def tables() -> list[bytes]:
    texts = [
        f"{_KDD_ROW}normal,20\n{_KDD_ROW}smurf,19\n",
        "id,proto,rate,attack_cat,label\r\n1,tcp,0.5,Normal,0\r\n2,udp,Infinity,Worms,1\r\n",
        'Export;;\n\nbytes;"service";Class\n1.200,5;"a;\nb";BENIGN\n3,25;;DDoS\n',
        "% note\n@relation r\n@attribute 'a b' real\n@attribute class {normal,x}\n@data\n"
        "1,normal\n?,'x'\n",
    ]
    return [text.encode() for text in texts]
